#include "fuse/view/answers.h"

#include "shared/base/text.h"
#include "shared/policy/explain.h"

struct exchange {
	struct guard *guard;
	struct connection *connection;
	const cJSON *request;
	const char *path;	/* NULL if the request has none */
	struct refusal refusal; /* to be put into the reply */
	cJSON *reply;
};

/* A text of the request as raw bytes; NULL if it is missing. */
static const char *bytes_of(const cJSON *request, const char *key, char ret_bytes[static PATH_MAX])
{
	char escaped[TEXT_ESCAPED_SIZE(PATH_MAX)];
	const char *text = json_string(request, key);
	if (!text)
		return NULL;

	text_copy(escaped, sizeof(escaped), text);
	text_copy(ret_bytes, PATH_MAX, text_unescape(escaped));
	return ret_bytes;
}

static int number_of(const cJSON *request, const char *key)
{
	const cJSON *number = json_member(request, key);

	return cJSON_IsNumber(number) ? number->valueint : 0;
}

static void record_refusal(struct exchange *exchange, const char *op, int result)
{
	struct guard *guard = exchange->guard;
	const int64_t now_ns = clock_monotonic_ns();
	struct caller caller;

	callers_identify(&guard->callers, exchange->connection->peer, now_ns, &caller);
	caller.call = exchange->connection->call.number;
	guard_record(guard, (struct audit_event){ .op = op, .path = exchange->path, .bytes = -1 },
		     &caller, result, &exchange->refusal);
}

static int finish_call(struct guard *guard, struct call *call, struct audit_call_end end)
{
	if (!call->number)
		return -EINVAL;

	end.number = call->number;
	call->number = 0;
	LIST_REMOVE(call, in_calls);
	return guard->audit ? audit_log_call_end(guard->audit, &end) : 0;
}

static int refuse_call(struct exchange *exchange)
{
	struct denial denial;

	record_refusal(exchange, "call", refuse(&exchange->refusal, RULE_CALL_RATE));
	refusal_describe(&exchange->refusal, exchange->guard->config, &denial);
	return finish_call(exchange->guard, &exchange->connection->call,
			   (struct audit_call_end){ .result = AUDIT_DENIED,
						    .code = denial.code,
						    .rule = denial.rule });
}

static int begin_call(struct exchange *exchange)
{
	struct guard *guard = exchange->guard;
	struct call *call = &exchange->connection->call;
	char tool[PATH_MAX];

	if (call->number || !bytes_of(exchange->request, "tool", tool))
		return -EINVAL;

	const struct audit_call record = { guard->calls.begun + 1, tool, exchange->path,
					   exchange->connection->peer };
	if (guard->audit &&
	    (audit_log_check_room(guard->audit) ?: audit_log_call(guard->audit, &record)) < 0) {
		refuse(&exchange->refusal, RULE_AUDIT_FULL);
		return 0;
	}

	*call = (struct call){ .number = ++guard->calls.begun,
			       .thread = number_of(exchange->request, "thread") };
	LIST_INSERT_HEAD(&guard->calls.running, call, in_calls);
	if (bucket_wait_ns(&guard->tool_calls, clock_monotonic_ns()) > 0)
		return refuse_call(exchange);

	bucket_take(&guard->tool_calls);
	return 0;
}

static int end_call(struct exchange *exchange)
{
	const int result = number_of(exchange->request, "result");
	char code[PATH_MAX];
	char rule[PATH_MAX];

	if (result < AUDIT_OK || result > AUDIT_ERROR)
		return -EINVAL;
	return finish_call(
		exchange->guard, &exchange->connection->call,
		(struct audit_call_end){ .result = (enum audit_result)result,
					 .code = bytes_of(exchange->request, "code", code),
					 .rule = bytes_of(exchange->request, "rule", rule) });
}

static int tell_denial(struct exchange *exchange)
{
	exchange->refusal = exchange->connection->call.refusal;
	return 0;
}

static int check_path(struct exchange *exchange)
{
	struct policy *policy = exchange->guard->policy;
	const bool changing = cJSON_IsTrue(json_member(exchange->request, "changing"));

	int r = exchange->path ? policy_refresh(policy) : -EINVAL;
	if (r < 0)
		return r;

	r = explain_check(policy, exchange->path, changing, &exchange->refusal);
	if (r < 0 && exchange->connection->call.number)
		record_refusal(exchange, changing ? "write" : "read", r);
	/* A tool must not learn of what is hidden. */
	if (r == -ENOENT)
		exchange->refusal.rule = NULL;
	return 0;
}

static bool add_latest_refusal(const struct exchange *exchange)
{
	const struct past_refusal *past =
		calls_latest_refusal(&exchange->guard->calls, exchange->path);
	struct denial denial;

	if (!past)
		return true;

	cJSON *latest = cJSON_AddObjectToObject(exchange->reply, "latestRefusal");
	const int64_t seconds_ago = (clock_monotonic_ns() - past->time_ns) / NS_PER_SECOND;
	refusal_describe(&past->refusal, exchange->guard->config, &denial);
	return cJSON_AddStringToObject(latest, "op", past->op) &&
	       cJSON_AddNumberToObject(latest, "secondsAgo", (double)seconds_ago) &&
	       denial_to_json(latest, "denial", &denial);
}

static int explain(struct exchange *exchange)
{
	const int r = exchange->path ? policy_refresh(exchange->guard->policy) : -EINVAL;
	if (r < 0)
		return r;

	cJSON_Delete(exchange->reply);
	exchange->reply = explain_path(exchange->guard->policy, exchange->path);
	return exchange->reply && add_latest_refusal(exchange) ? 0 : -ENOMEM;
}

static int dispatch(struct exchange *exchange)
{
	static const struct {
		const char *op;
		int (*answer)(struct exchange *exchange);
		bool catches_up;
	} answers[] = {
		{ "begin", begin_call, true },	  { "end", end_call, false },
		{ "denial", tell_denial, false }, { "check", check_path, false },
		{ "explain", explain, false },
	};
	const char *op = json_string(exchange->request, "op") ?: "";

	for (size_t i = 0; i < COUNT_OF(answers); i++) {
		if (!text_equal(op, answers[i].op))
			continue;
		if (answers[i].catches_up)
			watcher_catch_up(exchange->connection->watcher);

		guard_lock(exchange->guard);
		const int r = answers[i].answer(exchange);
		guard_unlock(exchange->guard);
		return r;
	}
	return -EOPNOTSUPP;
}

cJSON *answer_request(struct connection *connection, const cJSON *request)
{
	char path[PATH_MAX];
	struct denial denial;
	struct exchange exchange = {
		.guard = connection->watcher->guard,
		.connection = connection,
		.request = request,
		.path = bytes_of(request, "path", path),
		.reply = cJSON_CreateObject(),
	};
	const int r = dispatch(&exchange);
	auto_json cJSON *reply = exchange.reply;

	if (r < 0)
		return cJSON_AddNumberToObject(reply, "errno", -r) ? take_ptr(&reply) : NULL;
	if (!exchange.refusal.rule)
		return take_ptr(&reply);

	refusal_describe(&exchange.refusal, exchange.guard->config, &denial);
	return denial_to_json(reply, "denial", &denial) ? take_ptr(&reply) : NULL;
}

void answer_departure(struct connection *connection)
{
	struct guard *guard = connection->watcher->guard;

	guard_lock(guard);
	finish_call(guard, &connection->call,
		    (struct audit_call_end){ .result = AUDIT_ERROR, .code = "SERVER_GONE" });
	guard_unlock(guard);
}
