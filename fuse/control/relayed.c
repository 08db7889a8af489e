/* What a launcher records of a server that knows nothing of the guard. */
#include "fuse/control/exchange.h"

static bool read_result(const struct exchange *exchange, enum audit_result *ret_result)
{
	const int result = exchange_number(exchange, "result");

	*ret_result = (enum audit_result)result;
	return result >= AUDIT_OK && result <= AUDIT_ERROR;
}

int answer_relayed_event(struct exchange *exchange)
{
	struct audit_log *audit = exchange->guard->audit;
	char op[PATH_MAX];
	char path2[PATH_MAX];
	char rule[PATH_MAX];
	struct audit_event event = {
		.op = exchange_bytes(exchange, "event", op),
		.path = exchange->path,
		.path2 = exchange_bytes(exchange, "path2", path2),
		.rule = exchange_bytes(exchange, "rule", rule),
		.bytes = -1,
		.pid = exchange->connection->peer,
	};

	if (!event.op || !read_result(exchange, &event.result))
		return -EINVAL;
	return audit ? audit_log_check_room(audit) ?: audit_log_event(audit, &event) : 0;
}

int answer_relayed_call(struct exchange *exchange)
{
	struct guard *guard = exchange->guard;
	char tool[PATH_MAX];
	const struct audit_call call = { .number = ++guard->calls.begun,
					 .tool = exchange_bytes(exchange, "tool", tool),
					 .pid = exchange->connection->peer };

	if (!cJSON_AddNumberToObject(exchange->reply, "number", (double)call.number))
		return -ENOMEM;
	if (!guard->audit)
		return 0;
	return audit_log_check_room(guard->audit) ?: audit_log_call(guard->audit, &call);
}

int answer_relayed_end(struct exchange *exchange)
{
	struct guard *guard = exchange->guard;
	const double number = cJSON_GetNumberValue(json_member(exchange->request, "number"));
	char code[PATH_MAX];
	struct audit_call_end end = { .code = exchange_bytes(exchange, "code", code) };

	if (!(number >= 1 && number <= (double)guard->calls.begun) ||
	    !read_result(exchange, &end.result))
		return -EINVAL;

	end.number = (uint64_t)number;
	return guard->audit ? audit_log_call_end(guard->audit, &end) : 0;
}
