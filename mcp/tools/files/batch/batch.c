/*
 * The tool fs_batch_operations. A batch is read, simulated, confirmed and only then performed. If
 * an atomic one fails on the way, the guard rolls it back.
 */
#include <fcntl.h>

#include "control/client.h"
#include "mcp/tools/call.h"
#include "mcp/tools/confirm.h"
#include "mcp/tools/copy.h"
#include "mcp/tools/files/batch/operation.h"
#include "mcp/tools/files/batch/simulate.h"
#include "mcp/tools/files/edit/edits.h"
#include "mcp/tools/parallel.h"
#include "mcp/tools/replace.h"
#include "mcp/tools/walk.h"
#include "mcp/tools/workspace.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* How far performing an operation advances the progress meter. */
static int64_t operation_weight(const struct batch_operation *operation)
{
	return 1 + operation->entries + operation->bytes;
}

static int make_parents(struct call *call, const char *path)
{
	char folder[PATH_MAX];

	text_copy(folder, sizeof(folder), path);
	path_pop(folder);
	return *folder ? workspace_make_folders(call, folder) : 0;
}

/* A partial copy would pass for a whole one, and a later operation might delete its source. */
static int refuse_skips(struct call *call, const struct skips *skips)
{
	return skips->count ? call_deny(call, &skips->listed[0]->reason, skips->listed[0]->path)
			    : 0;
}

static int perform_copy(struct call *call, const struct batch_operation *operation,
			struct progress_meter *meter)
{
	char source[PATH_MAX];
	char destination[PATH_MAX];
	auto_tree_copy struct tree_copy copy = { .source = source, .destination = destination };

	int r = workspace_resolve(call, operation->path, source);
	if (r == 0)
		r = make_parents(call, operation->destination);
	if (r == 0)
		r = workspace_resolve_parent(call, operation->destination, destination);
	if (r == 0)
		r = tree_copy_plan(call, &copy);
	if (r == 0)
		r = refuse_skips(call, &copy.skips);
	if (r == 0 && copy.losses.counts[LOSS_OVERWRITE] > operation->overwrites)
		r = workspace_fail_creation(call, -EEXIST, destination);
	if (r < 0)
		return r;
	r = tree_copy_run(call, &copy, meter);
	if (r < 0)
		return r;
	return refuse_skips(call, &copy.skips);
}

static int perform_move(struct call *call, const struct batch_operation *operation,
			UNUSED struct progress_meter *meter)
{
	const int r = make_parents(call, operation->destination);

	if (r < 0)
		return r;
	if (operation->overwrites)
		return workspace_move_over(call, operation->path, operation->destination);
	return workspace_move(call, operation->path, operation->destination);
}

static int remove_name(struct call *call, const char *path, int flags)
{
	auto_close const int fd = workspace_open_parent(call, path);

	if (fd >= 0 && unlinkat(fd, path_name(path), flags) < 0)
		return call_fail_errno(call, last_error(), path);
	return MIN(fd, 0);
}

static int delete_step(struct tool_walk *walk, struct progress_meter *meter)
{
	if (walk->step == WALK_UNREADABLE)
		return call_deny(walk->call, &walk->reason, walk->path);
	if (walk->step == WALK_FOLDER)
		return 0;
	const int r =
		remove_name(walk->call, walk->path, walk->step == WALK_FILE ? 0 : AT_REMOVEDIR);
	if (r < 0)
		return r;
	return meter_advance(meter, 1);
}

static int perform_delete(struct call *call, const struct batch_operation *operation,
			  struct progress_meter *meter)
{
	auto_walk struct tool_walk walk = { .call = call };
	char path[PATH_MAX];
	struct stat status;

	int r = workspace_resolve_parent(call, operation->path, path);
	if (r != 0)
		return r;
	r = file_stat_beneath(call->root_fd, path, &status);
	if (r != 0)
		return r;

	const bool is_folder = S_ISDIR(status.st_mode);
	if (is_folder)
		for (r = walk_start(&walk, path); r >= 0 && (r = walk_next(&walk)) > 0;)
			r = delete_step(&walk, meter);
	if (r < 0)
		return r;
	return remove_name(call, path, is_folder ? AT_REMOVEDIR : 0);
}

/* Replacing a file reports progress of its own, which is silenced: it has another total. */
static int perform_rewrite(struct call *call, const struct batch_operation *operation,
			   UNUSED struct progress_meter *meter)
{
	const int64_t next_progress_ns = call->next_progress_ns;
	const char *path = operation->path;
	int r;

	call->next_progress_ns = INT64_MAX;
	if (operation->type == OPERATION_EDIT) {
		r = edits_apply_to_file(call, path, json_member(operation->given, "edits"), NULL);
	} else {
		r = make_parents(call, path);
		if (r == 0)
			r = replace_file(call, path, operation->content, operation->length, NULL,
					 NULL);
	}
	call->next_progress_ns = next_progress_ns;
	return r;
}

static int perform_mkdir(struct call *call, const struct batch_operation *operation,
			 UNUSED struct progress_meter *meter)
{
	return workspace_make_folders(call, operation->path);
}

/* Performs an operation, or fails the call. It overwrites no more than the simulation found. */
static int operation_perform(struct call *call, const struct batch_operation *operation,
			     struct progress_meter *meter)
{
	static int (*const performers[OPERATION_TYPES])(
		struct call *, const struct batch_operation *, struct progress_meter *) = {
		[OPERATION_COPY] = perform_copy,     [OPERATION_MOVE] = perform_move,
		[OPERATION_DELETE] = perform_delete, [OPERATION_WRITE] = perform_rewrite,
		[OPERATION_EDIT] = perform_rewrite,  [OPERATION_MKDIR] = perform_mkdir,
	};
	const int64_t end = meter->done + operation_weight(operation);

	/* A cancellation is for the next operation: this one is done, and has to say so. */
	int r = meter_advance(meter, 0);
	if (r == 0)
		r = performers[operation->type](call, operation, meter);
	meter_advance(meter, MAX(end - meter->done, 0));
	return r;
}

/* Past this, results keep their order but no longer repeat their paths. */
#define MAX_ECHOED_BYTES (CALL_MAX_TEXT_BYTES / 2)

static bool add_echo(cJSON *row, const struct batch_operation *operation, size_t *echoed)
{
	cJSON *echo = cJSON_AddObjectToObject(row, "operation");
	const cJSON *member;

	cJSON_ArrayForEach(member, operation->given) {
		if (!cJSON_IsString(member) || text_equal(member->string, "content"))
			continue;

		*echoed += strlen(member->valuestring);
		if (*echoed <= MAX_ECHOED_BYTES &&
		    !cJSON_AddStringToObject(echo, member->string, member->valuestring))
			return false;
	}
	return echo;
}

static bool add_count(cJSON *row, const char *key, int64_t count)
{
	return count == 0 || cJSON_AddNumberToObject(row, key, (double)count);
}

static bool add_outcome(cJSON *row, const struct batch_operation *operation)
{
	const struct denial *failure = &operation->failure;

	if (!cJSON_AddBoolToObject(row, "success", !operation_has_failed(operation)))
		return false;
	if (operation_has_failed(operation))
		return failure_add_text(row, "error", failure->reason) &&
		       failure_add_text(row, "code", failure->code) &&
		       failure_add_text(row, "rule", failure->rule) &&
		       failure_add_text(row, "remediation", failure->remedy);
	return add_count(row, "entries", operation->entries > 1 ? operation->entries : 0) &&
	       add_count(row, "overwrites", operation->overwrites);
}

static const char *status_of(const struct call *call, const struct batch_operations *operations)
{
	size_t failures = 0;

	for (size_t i = 0; i < operations->count; i++)
		failures += operation_has_failed(&operations->items[i]);
	if (failures == 0)
		return "success";
	return failures == operations->count || call_flag(call, "atomic") ? "failed" : "partial";
}

/* Adds the status, and a result for each operation, to the call's content. */
static int report_operations(struct call *call, const struct batch_operations *operations)
{
	auto_json cJSON *report = cJSON_CreateObject();
	size_t echoed = 0;

	bool is_whole = cJSON_AddStringToObject(report, "status", status_of(call, operations)) &&
			(!call_flag(call, "dryRun") || cJSON_AddTrueToObject(report, "dryRun"));
	cJSON *results = cJSON_AddArrayToObject(report, "results");

	for (size_t i = 0; is_whole && results && i < operations->count; i++) {
		cJSON *row = cJSON_CreateObject();

		is_whole = cJSON_AddItemToArray(results, row) &&
			   add_echo(row, &operations->items[i], &echoed) &&
			   add_outcome(row, &operations->items[i]);
	}
	return is_whole && results ? call_add_json(call, report) : -ENOMEM;
}

/* The path_lock that all batches take. No workspace path is absolute, so no file has it. */
#define BATCH_LOCK_PATH "/batches"

static int fail_untouched(struct call *call, const struct batch_operations *operations,
			  size_t index)
{
	cJSON_AddStringToObject(call_details(call), "outcome", "nothing was changed");
	return operations_fail(operations, index, call);
}

static int fail_and_roll_back(struct call *call, const struct batch_operations *operations,
			      size_t index)
{
	auto_control_reply struct control_reply reply = { 0 };
	const char *outcome = "rolled back; nothing was changed";

	const int r = control_batch_roll_back(call->control, &reply);
	const char *left = reply.history.text ?: "";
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
static bool attempt(struct call *call, struct batch_operation *operation,
		    struct progress_meter *meter)
{
	const int r = operation_perform(call, operation, meter);

	if (r < 0)
		operation_take_failure(operation, call, r);
	return r >= 0;
}

static int perform_all_or_none(struct call *call, const struct batch_operations *operations,
			       struct progress_meter *meter)
{
	struct denial denial;

	int r = control_batch_begin(call->control, &denial);
	if (r != 0)
		return r < 0 ? r : call_deny(call, &denial, NULL);

	for (size_t i = 0; i < operations->count; i++)
		if (!attempt(call, &operations->items[i], meter))
			return fail_and_roll_back(call, operations, i);

	/* A batch that is not committed is rolled back at the call's end. */
	if (call->cancelled)
		return -ECANCELED;
	r = report_operations(call, operations);
	if (r < 0)
		return r;
	return control_batch_commit(call->control);
}

static int perform_each(struct call *call, const struct batch_operations *operations,
			struct progress_meter *meter)
{
	for (size_t i = 0; i < operations->count && !call->cancelled; i++)
		if (!operation_has_failed(&operations->items[i]))
			attempt(call, &operations->items[i], meter);
	return call->cancelled ? -ECANCELED : report_operations(call, operations);
}

static int run_operations(struct call *call, const struct batch_operations *operations)
{
	const bool is_atomic = call_flag(call, "atomic");
	auto_losses struct losses losses = { 0 };
	struct progress_meter meter = { .call = call, .lock = PTHREAD_MUTEX_INITIALIZER };

	int r = batch_simulate(call, operations, &losses);
	if (r < 0)
		return r;
	if (call_flag(call, "dryRun"))
		return report_operations(call, operations);

	for (size_t i = 0; i < operations->count; i++) {
		if (!operation_has_failed(&operations->items[i]))
			meter.total += operation_weight(&operations->items[i]);
		else if (is_atomic)
			return fail_untouched(call, operations, i);
	}

	r = confirm(call, &losses);
	if (r < 0)
		return r;
	if (is_atomic)
		return perform_all_or_none(call, operations, &meter);
	return perform_each(call, operations, &meter);
}

/* Side by side, one batch could build on what another is about to roll back. */
static int run_batch(struct call *call)
{
	auto_operations struct batch_operations operations = { 0 };
	scoped(path_lock_release) struct path_lock path_lock = { .path = BATCH_LOCK_PATH };

	int r = path_lock_acquire(&path_lock, &call->cancelled);
	if (r < 0)
		return r;
	r = operations_read(call, &operations);
	if (r < 0)
		return r;
	return run_operations(call, &operations);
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
