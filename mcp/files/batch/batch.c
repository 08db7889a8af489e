/* A batch is read, rehearsed, confirmed and only then performed. The guard rolls it back. */
#include "control/client.h"
#include "mcp/confirm.h"
#include "mcp/files/batch/perform.h"
#include "mcp/files/batch/rehearsal.h"
#include "mcp/files/batch/report.h"
#include "mcp/files/toolset.h"
#include "mcp/files/writing/turn.h"

/* No workspace path is absolute. */
#define TURN_OF_BATCHES "/batches"

static int fail_untouched(struct call *call, const struct operations *operations, size_t index)
{
	cJSON_AddStringToObject(call_details(call), "outcome", "nothing was changed");
	return operations_fail(operations, index, call);
}

static int fail_and_roll_back(struct call *call, const struct operations *operations, size_t index)
{
	auto_json cJSON *reply = NULL;
	const char *outcome = "rolled back; nothing was changed";

	const int r = control_batch_roll_back(call->control, &reply);
	const char *left = json_string(reply, "text") ?: "";
	if (r < 0) {
		outcome = "not rolled back yet; wardfs does that when it next starts";
	} else if (*left) {
		outcome = "rolled back, but for the paths in notRolledBack";
		cJSON_AddStringToObject(call_details(call), "notRolledBack", left);
	}
	cJSON_AddStringToObject(call_details(call), "outcome", outcome);
	return operations_fail(operations, index, call);
}

/* Returns whether it succeeded. */
static bool attempt(struct call *call, struct operation *operation, struct meter *meter)
{
	const int r = operation_perform(call, operation, meter);

	if (r < 0)
		operation_take_failure(operation, call, r);
	return r >= 0;
}

static int perform_all_or_none(struct call *call, const struct operations *operations,
			       struct meter *meter)
{
	struct denial denial;

	const int r = control_batch_begin(call->control, &denial);
	if (r != 0)
		return r < 0 ? r : call_deny(call, &denial, NULL);

	for (size_t i = 0; i < operations->count; i++)
		if (!attempt(call, &operations->items[i], meter))
			return fail_and_roll_back(call, operations, i);

	/* A batch that is not committed is rolled back at the call's end. */
	if (call->cancelled)
		return -ECANCELED;
	return report_operations(call, operations) ?: control_batch_commit(call->control);
}

static int perform_each(struct call *call, const struct operations *operations, struct meter *meter)
{
	for (size_t i = 0; i < operations->count && !call->cancelled; i++)
		if (!operation_has_failed(&operations->items[i]))
			attempt(call, &operations->items[i], meter);
	return call->cancelled ? -ECANCELED : report_operations(call, operations);
}

static int run_in_turn(struct call *call, const struct operations *operations)
{
	const bool is_atomic = call_flag(call, "atomic");
	auto_losses struct losses losses = { 0 };
	struct meter meter = { .call = call, .lock = PTHREAD_MUTEX_INITIALIZER };

	int r = rehearse(call, operations, &losses);
	if (r < 0 || call_flag(call, "dryRun"))
		return r ?: report_operations(call, operations);

	for (size_t i = 0; i < operations->count; i++) {
		if (!operation_has_failed(&operations->items[i]))
			meter.total += operation_weight(&operations->items[i]);
		else if (is_atomic)
			return fail_untouched(call, operations, i);
	}

	r = confirm(call, &losses);
	return r ?: (is_atomic ? perform_all_or_none : perform_each)(call, operations, &meter);
}

/* Side by side, one batch could build on what another is about to roll back. */
static int run_batch(struct call *call)
{
	auto_operations struct operations operations = { 0 };
	scoped(turn_end) struct turn turn = { .path = TURN_OF_BATCHES };

	const int r = turn_await(&turn, &call->cancelled) ?: operations_read(call, &operations);
	return r ?: run_in_turn(call, &operations);
}

const struct tool tool_fs_batch_operations = {
	.name = "fs_batch_operations",
	.description =
		"Run operations in order; all or none if atomic. copy, move: source, destination "
		"(the full new path; overwrites). delete: source (recursive). write: path, "
		"content. edit: path, edits. mkdir: path. Makes parent directories.",
	.effect = TOOL_ALTERS,
	.run = run_batch,
};
