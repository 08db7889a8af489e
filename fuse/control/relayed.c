/* What a launcher records of a server that knows nothing of the guard. */
#include "fuse/control/exchange.h"

/* A launcher counts its own calls. They are kept above any number that the guard gives out. */
#define NUMBER_BASE (UINT64_C(1) << 40)

static bool read_number(const struct exchange *exchange, uint64_t *ret_number)
{
	const double number = cJSON_GetNumberValue(json_member(exchange->request, "number"));

	if (!(number >= 1 && number <= (double)NUMBER_BASE))
		return false;
	*ret_number = NUMBER_BASE + (uint64_t)number;
	return true;
}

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
	struct audit_log *audit = exchange->guard->audit;
	const bool has_room_promised = cJSON_IsTrue(json_member(exchange->request, "unheeded"));
	char tool[PATH_MAX];
	struct audit_call call = { .tool = exchange_bytes(exchange, "tool", tool),
				   .pid = exchange->connection->peer };

	if (!read_number(exchange, &call.number))
		return -EINVAL;
	if (!audit)
		return 0;
	return (has_room_promised ? 0 : audit_log_check_room(audit))
		       ?: audit_log_call(audit, &call);
}

int answer_relayed_end(struct exchange *exchange)
{
	struct audit_log *audit = exchange->guard->audit;
	char code[PATH_MAX];
	struct audit_call_end end = { .code = exchange_bytes(exchange, "code", code) };

	if (!read_number(exchange, &end.number) || !read_result(exchange, &end.result))
		return -EINVAL;
	return audit ? audit_log_call_end(audit, &end) : 0;
}
