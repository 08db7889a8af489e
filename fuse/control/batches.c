/* What a tool asks that works all or nothing. A batch lives no longer than its call. */
#include "control/client.h"
#include "fuse/control/page.h"
#include "fuse/core/live_undo.h"
#include "policy/fs_change.h"
#include "shared/text/log.h"

int answer_batch(struct exchange *exchange)
{
	struct view_journal *journal = &exchange->guard->journal;
	struct guard_call *call = &exchange->connection->call;
	uint64_t batch;

	if (!call->number || call->joined || call->batch)
		return -EINVAL;

	const int r = recorder_begin_batch(journal->recorder, &batch);
	if (r < 0) {
		view_journal_refuse(journal, r, &exchange->refusal);
		return 0;
	}
	call->batch = batch;
	journal->open_batches++;
	return 0;
}

/* Returns the batch that the call began, or 0. Nothing that its threads do is part of it after
 * this. */
static uint64_t close_batch(struct guard *guard, struct guard_call *leader)
{
	const uint64_t batch = leader->joined ? 0 : leader->batch;
	struct guard_call *call;

	if (!batch)
		return 0;
	LIST_FOREACH(call, &guard->calls.running, in_calls)
		if (call->batch == batch)
			call->batch = 0;
	return batch;
}

int answer_commit(struct exchange *exchange)
{
	struct guard *guard = exchange->guard;
	const uint64_t batch = close_batch(guard, &exchange->connection->call);

	if (!batch)
		return -EINVAL;
	recorder_end_batch(guard->journal.recorder, batch, true);
	guard->journal.open_batches--;
	return 0;
}

static int roll_back(struct connection *connection, struct live_undo *live_undo)
{
	struct guard *guard = connection->watcher->guard;

	guard_lock(guard);
	const uint64_t batch = close_batch(guard, &connection->call);
	guard_unlock(guard);
	return batch ? live_undo_roll_back(live_undo, batch) : -EINVAL;
}

int answer_rollback(struct exchange *exchange)
{
	struct connection *connection = exchange->connection;
	auto_live_undo struct live_undo live_undo =
		LIVE_UNDO_INIT(connection->watcher, connection->call.number);
	struct page page = { .exchange = exchange };

	const int r = roll_back(connection, &live_undo);
	if (r < 0)
		return r;

	page_add_actions(&page, &live_undo.plan, true);
	return page_finish(&page);
}

void batch_abandon(struct connection *connection)
{
	auto_live_undo struct live_undo live_undo =
		LIVE_UNDO_INIT(connection->watcher, connection->call.number);

	const int r = roll_back(connection, &live_undo);
	if (r < 0 && r != -EINVAL)
		log_line("cannot roll back a batch that its call left open: %s",
			 strerrordesc_np(-r));
}

static int check_size(struct exchange *exchange)
{
	const struct guard *guard = exchange->guard;
	const double size = cJSON_GetNumberValue(json_member(exchange->request, "size"));

	if (size > (double)guard->config->max_file_bytes &&
	    !policy_path_class(guard->policy, exchange->path, false).large)
		return refuse(&exchange->refusal, RULE_MAX_FILE_SIZE);
	return 0;
}

int answer_foresee(struct exchange *exchange)
{
	static const struct {
		enum step_kind kind;
		const char *op;
	} changes[] = {
		[PLANNED_CREATE] = { STEP_CREATE, "create" },
		[PLANNED_DELETE] = { STEP_REMOVE, "delete" },
		[PLANNED_MOVE] = { STEP_MOVE, "rename" },
	};
	struct policy *policy = exchange->guard->policy;
	const unsigned change = (unsigned)exchange_number(exchange, "change");
	char buffer[PATH_MAX];
	struct stat status;

	const char *to = exchange_path(exchange, "to", buffer);
	if (change >= COUNT_OF(changes) ||
	    (change == PLANNED_MOVE ? !path_is_in_workspace(to) : to != NULL))
		return -EINVAL;

	/* What is not there yet will have been made by then. */
	const bool exists = fs_change_stat(policy, exchange->path, &status);
	struct fs_change fs_change = { changes[change].kind, exchange->path, &status, to,
				       (mode_t)exchange_number(exchange, "type") };
	if (!exists)
		fs_change = (struct fs_change){ .kind = STEP_CREATE,
						.path = to ?: fs_change.path,
						.mode = fs_change.mode };
	if (!exists && change == PLANNED_DELETE)
		return 0;

	const int r = fs_change_check(policy, &fs_change, &exchange->refusal) ?: enforcer_check(exchange->guard->enforcer, &fs_change, &exchange->refusal) ?: check_size(exchange);
	if (r < 0 && exchange->refusal.rule && exchange->connection->call.number)
		exchange_record(exchange, changes[change].op, r);
	/* A tool must not learn of what is hidden. */
	if (r == 0 || r == -ENOENT)
		exchange->refusal.rule = NULL;
	return 0;
}
