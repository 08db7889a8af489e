/* Control requests that begin, pause, join and end an MCP server's tool calls. */
#include "fuse/control/exchange.h"
#include "fuse/core/drafts.h"
#include "shared/text/text.h"

/* The paused call with that NUMBER; with 0, a free slot. */
static struct waiting_call *find_waiting(struct calls *calls, uint64_t number)
{
	for (size_t i = 0; i < COUNT_OF(calls->waiting); i++)
		if (calls->waiting[i].number == number)
			return &calls->waiting[i];
	return NULL;
}

static int record_end(struct guard *guard, uint64_t number, struct audit_call_end end)
{
	struct waiting_call *waiting = find_waiting(&guard->calls, number);

	if (waiting)
		*waiting = (struct waiting_call){ 0 };
	end.number = number;
	return guard->audit ? audit_log_call_end(guard->audit, &end) : 0;
}

static void leave_call(struct guard *guard, struct guard_call *call)
{
	ASSERT_HELD(&guard->lock);
	drafts_end(guard, call);
	call->number = 0;
	LIST_REMOVE(call, in_calls);
}

static int finish_call(struct guard *guard, struct guard_call *call, struct audit_call_end end)
{
	const uint64_t number = call->number;
	if (!number)
		return -EINVAL;

	leave_call(guard, call);
	return call->joined ? 0 : record_end(guard, number, end);
}

/* Ends the connection's call, and those that it paused and nobody resumed. */
void connection_end_calls(struct control_connection *connection)
{
	const struct audit_call_end end = { .result = AUDIT_ERROR, .code = "SERVER_GONE" };
	struct guard *guard = connection->watcher->guard;

	guard_lock(guard);
	finish_call(guard, &connection->call, end);
	for (size_t i = 0; i < COUNT_OF(guard->calls.waiting); i++)
		if (guard->calls.waiting[i].left == &connection->call)
			record_end(guard, guard->calls.waiting[i].number, end);
	guard_unlock(guard);
}

static int refuse_call(struct control_exchange *exchange)
{
	struct denial denial;

	exchange_record(exchange, "call", refuse(&exchange->refusal, RULE_CALL_RATE));
	refusal_describe(&exchange->refusal, exchange->guard->config, &denial);
	return finish_call(exchange->guard, &exchange->connection->call,
			   (struct audit_call_end){ .result = AUDIT_DENIED,
						    .code = denial.code,
						    .rule = denial.rule });
}

int handle_enter(struct control_exchange *exchange)
{
	struct control_connection *connection = exchange->connection;
	const pid_t thread = caller_find_thread(connection->peer, exchange->request->enter.thread);

	if (thread < 0 || connection->call.number)
		return -EINVAL;

	connection->call.thread = thread;
	text_copy(connection->folder, PATH_MAX, exchange->path ?: "");
	return 0;
}

int handle_settings(struct control_exchange *exchange)
{
	auto_json cJSON *document = control_settings_encode(exchange->guard->config);

	return document ? exchange_reply(exchange, REPLY(.document = document)) : -ENOMEM;
}

int handle_call_begin(struct control_exchange *exchange)
{
	struct guard *guard = exchange->guard;
	struct guard_call *call = &exchange->connection->call;

	if (call->number || !call->thread)
		return -EINVAL;

	const struct audit_call record = { guard->calls.begun + 1, exchange->request->begin.tool,
					   exchange->path, exchange->connection->peer };
	if (exchange_check_audit_room(exchange) < 0 ||
	    (guard->audit && audit_log_call(guard->audit, &record) < 0)) {
		refuse(&exchange->refusal, RULE_AUDIT_FULL);
		return 0;
	}

	*call = (struct guard_call){ .number = ++guard->calls.begun, .thread = call->thread };
	LIST_INSERT_HEAD(&guard->calls.running, call, in_calls);
	if (exchange->request->begin.is_uncounted)
		return 0;
	if (bucket_wait_ns(&guard->tool_calls, clock_monotonic_ns()) > 0)
		return refuse_call(exchange);

	bucket_take(&guard->tool_calls);
	return 0;
}

int handle_call_pause(struct control_exchange *exchange)
{
	struct calls *calls = &exchange->guard->calls;
	struct guard_call *call = &exchange->connection->call;

	if (!call->number || call->joined || call->batch)
		return -EINVAL;

	struct waiting_call *slot = find_waiting(calls, call->number);
	if (!slot)
		slot = find_waiting(calls, 0);
	if (!slot)
		return -EBUSY;

	const int r = exchange_reply(exchange, REPLY(.pause_ticket = call->number));
	if (r < 0)
		return r;

	*slot = (struct waiting_call){ call->number, exchange->connection->peer, call };
	leave_call(exchange->guard, call);
	return 0;
}

int handle_call_resume(struct control_exchange *exchange)
{
	struct calls *calls = &exchange->guard->calls;
	struct guard_call *call = &exchange->connection->call;
	struct waiting_call *waiting = find_waiting(calls, exchange->request->resume.ticket);

	if (call->number || !call->thread || !waiting || !waiting->left ||
	    waiting->process != exchange->connection->peer)
		return -EINVAL;

	waiting->left = NULL;
	*call = (struct guard_call){ .number = waiting->number, .thread = call->thread };
	LIST_INSERT_HEAD(&calls->running, call, in_calls);
	return 0;
}

int handle_call_join(struct control_exchange *exchange)
{
	struct calls *calls = &exchange->guard->calls;
	struct guard_call *call = &exchange->connection->call;

	/* Only the peer's own threads are found, so no process can pass for another's call. */
	const struct guard_call *leader =
		calls_find(calls, caller_find_thread(exchange->connection->peer,
						     exchange->request->join.leader));
	if (call->number || !call->thread || !leader)
		return -EINVAL;

	*call = (struct guard_call){ .number = leader->number,
				     .thread = call->thread,
				     .joined = true,
				     .batch = leader->batch };
	LIST_INSERT_HEAD(&calls->running, call, in_calls);
	return 0;
}

int handle_call_end(struct control_exchange *exchange)
{
	const struct audit_call_end end = exchange->request->end;

	if ((unsigned)end.result > AUDIT_ERROR)
		return -EINVAL;

	connection_roll_back_batch(exchange->connection);
	guard_lock(exchange->guard);
	const int r = finish_call(exchange->guard, &exchange->connection->call, end);
	guard_unlock(exchange->guard);
	return r;
}

int handle_call_denial(struct control_exchange *exchange)
{
	struct guard_call *call = &exchange->connection->call;

	exchange->refusal = call->refusal;
	if (exchange->request->denial.forgets)
		call->refusal.rule = NULL;
	return 0;
}
