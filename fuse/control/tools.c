/* What an MCP server asks. */
#include <fcntl.h>

#include "control/client.h"
#include "fuse/control/exchange.h"
#include "fuse/core/drafts.h"
#include "policy/explain.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* With 0 for NUMBER, a free place. */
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

void call_abandon(struct guard *guard, struct guard_call *call)
{
	const struct audit_call_end end = { .result = AUDIT_ERROR, .code = "SERVER_GONE" };

	finish_call(guard, call, end);
	for (size_t i = 0; i < COUNT_OF(guard->calls.waiting); i++)
		if (guard->calls.waiting[i].left == call)
			record_end(guard, guard->calls.waiting[i].number, end);
}

static int refuse_call(struct exchange *exchange)
{
	struct denial denial;

	exchange_record(exchange, "call", refuse(&exchange->refusal, RULE_CALL_RATE));
	refusal_describe(&exchange->refusal, exchange->guard->config, &denial);
	return finish_call(exchange->guard, &exchange->connection->call,
			   (struct audit_call_end){ .result = AUDIT_DENIED,
						    .code = denial.code,
						    .rule = denial.rule });
}

int answer_enter(struct exchange *exchange)
{
	struct connection *connection = exchange->connection;
	const pid_t thread =
		caller_find_thread(connection->peer, exchange_number(exchange, "thread"));

	if (thread < 0 || connection->call.number)
		return -EINVAL;

	connection->call.thread = thread;
	text_copy(connection->folder, PATH_MAX, exchange->path ?: "");
	return 0;
}

int answer_settings(struct exchange *exchange)
{
	return control_describe_settings(exchange->guard->config, exchange->reply);
}

int answer_begin(struct exchange *exchange)
{
	struct guard *guard = exchange->guard;
	struct guard_call *call = &exchange->connection->call;
	char tool[PATH_MAX];

	if (call->number || !call->thread || !exchange_bytes(exchange, "tool", tool))
		return -EINVAL;

	const struct audit_call record = { guard->calls.begun + 1, tool, exchange->path,
					   exchange->connection->peer };
	if (guard->audit &&
	    (audit_log_check_room(guard->audit) ?: audit_log_call(guard->audit, &record)) < 0) {
		refuse(&exchange->refusal, RULE_AUDIT_FULL);
		return 0;
	}

	*call = (struct guard_call){ .number = ++guard->calls.begun, .thread = call->thread };
	LIST_INSERT_HEAD(&guard->calls.running, call, in_calls);
	if (cJSON_IsTrue(json_member(exchange->request, "talk")))
		return 0;
	if (bucket_wait_ns(&guard->tool_calls, clock_monotonic_ns()) > 0)
		return refuse_call(exchange);

	bucket_take(&guard->tool_calls);
	return 0;
}

int answer_pause(struct exchange *exchange)
{
	struct calls *calls = &exchange->guard->calls;
	struct guard_call *call = &exchange->connection->call;

	if (!call->number || call->joined || call->batch)
		return -EINVAL;

	struct waiting_call *place = find_waiting(calls, call->number) ?: find_waiting(calls, 0);
	if (!place)
		return -EBUSY;
	if (!cJSON_AddNumberToObject(exchange->reply, "ticket", (double)call->number))
		return -ENOMEM;

	*place = (struct waiting_call){ call->number, exchange->connection->peer, call };
	leave_call(exchange->guard, call);
	return 0;
}

int answer_resume(struct exchange *exchange)
{
	struct calls *calls = &exchange->guard->calls;
	struct guard_call *call = &exchange->connection->call;
	struct waiting_call *waiting =
		find_waiting(calls, (uint64_t)exchange_number(exchange, "ticket"));

	if (call->number || !call->thread || !waiting || !waiting->left ||
	    waiting->process != exchange->connection->peer)
		return -EINVAL;

	waiting->left = NULL;
	*call = (struct guard_call){ .number = waiting->number, .thread = call->thread };
	LIST_INSERT_HEAD(&calls->running, call, in_calls);
	return 0;
}

int answer_join(struct exchange *exchange)
{
	struct calls *calls = &exchange->guard->calls;
	struct guard_call *call = &exchange->connection->call;

	/* Only the peer's own threads are found, so no process can pass for another's call. */
	const struct guard_call *leader =
		calls_find(calls, caller_find_thread(exchange->connection->peer,
						     exchange_number(exchange, "leader")));
	if (call->number || !call->thread || !leader)
		return -EINVAL;

	*call = (struct guard_call){ .number = leader->number,
				     .thread = call->thread,
				     .joined = true,
				     .batch = leader->batch };
	LIST_INSERT_HEAD(&calls->running, call, in_calls);
	return 0;
}

int answer_end(struct exchange *exchange)
{
	const int result = exchange_number(exchange, "result");
	char code[PATH_MAX];
	char rule[PATH_MAX];

	if (result < AUDIT_OK || result > AUDIT_ERROR)
		return -EINVAL;

	const struct audit_call_end end = { .result = (enum audit_result)result,
					    .code = exchange_bytes(exchange, "code", code),
					    .rule = exchange_bytes(exchange, "rule", rule) };
	batch_abandon(exchange->connection);
	guard_lock(exchange->guard);
	const int r = finish_call(exchange->guard, &exchange->connection->call, end);
	guard_unlock(exchange->guard);
	return r;
}

int answer_denial(struct exchange *exchange)
{
	struct guard_call *call = &exchange->connection->call;

	exchange->refusal = call->refusal;
	if (cJSON_IsTrue(json_member(exchange->request, "forget")))
		call->refusal.rule = NULL;
	return 0;
}

int answer_check(struct exchange *exchange)
{
	const bool changing = cJSON_IsTrue(json_member(exchange->request, "changing"));
	int r = explain_check(exchange->guard->policy, exchange->path, changing,
			      &exchange->refusal);

	if (r == 0 && changing)
		r = enforcer_check_path(exchange->guard->enforcer, exchange->path,
					&exchange->refusal);
	if (r < 0 && exchange->connection->call.number)
		exchange_record(exchange, changing ? "write" : "read", r);
	/* A tool must not learn of what is hidden. */
	if (r == -ENOENT)
		exchange->refusal.rule = NULL;
	return 0;
}

int answer_draft(struct exchange *exchange)
{
	struct guard_call *call = &exchange->connection->call;
	const char *text = json_string(exchange->request, "basis");
	struct draft_basis basis;

	if (!call->number || !text)
		return -EINVAL;

	text_copy(basis.text, sizeof(basis.text), text);
	call->refusal.rule = NULL;

	const int r = drafts_begin(exchange->guard, call, exchange->path, &basis);
	if (r < 0 && call->refusal.rule) {
		exchange->refusal = call->refusal;
		exchange_record(exchange, "write", r);
	}
	if (r < 0)
		return r;
	return json_add_escaped(exchange->reply, "name", path_name(call->draft->note.path))
		       ? 0
		       : -ENOMEM;
}

int answer_birth(struct exchange *exchange)
{
	struct policy *policy = exchange->guard->policy;
	struct refusal refusal;
	struct statx status;

	if (explain_check(policy, exchange->path, false, &refusal) < 0)
		return -ENODATA;

	auto_close const int fd = file_open_beneath(policy_root_fd(policy), exchange->path, O_PATH);
	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) < 0 ||
	    !(status.stx_mask & STATX_BTIME))
		return -ENODATA;
	return cJSON_AddNumberToObject(exchange->reply, "seconds", (double)status.stx_btime.tv_sec)
		       ? 0
		       : -ENOMEM;
}

int answer_link(struct exchange *exchange)
{
	struct policy *policy = exchange->guard->policy;
	char text[PATH_MAX];

	/* To look into the state folder could hang the guard. */
	if (policy_path_class(policy, exchange->path, false).in_own_state)
		return -ENOENT;

	auto_close const int fd =
		file_open_beneath(policy_root_fd(policy), exchange->path, O_PATH | O_NOFOLLOW);
	const int r = fd < 0 ? fd : file_read_link(fd, "", text);
	if (r < 0)
		return r;
	return json_add_escaped(exchange->reply, "text", text) ? 0 : -ENOMEM;
}
