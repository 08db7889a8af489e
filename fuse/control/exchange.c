/* What the handlers of control requests share. */
#include "fuse/control/exchange.h"

#include "shared/fs/path.h"
#include "shared/text/text.h"

int exchange_reply(struct control_exchange *exchange, const struct control_reply *reply)
{
	assert(!exchange->reply);
	exchange->reply = control_reply_encode(exchange->request->op, reply);
	return exchange->reply ? 0 : -ENOMEM;
}

const char *exchange_resolve(const struct control_exchange *exchange, const char *given,
			     char ret_path[static PATH_MAX])
{
	const char *folder = exchange->connection->folder;

	if (!given)
		return NULL;
	if (*folder && text_equal(given, "."))
		given = "";
	return path_from(ret_path, folder, given) == 0 ? ret_path : NULL;
}

bool path_is_in_workspace(const char *path)
{
	char name[NAME_MAX + 1];

	if (!path || *path == '/')
		return false;
	while (path_next(&path, name))
		if (path_is_dots(name))
			return false;
	return true;
}

int exchange_check_audit_room(const struct control_exchange *exchange)
{
	struct audit_log *audit = exchange->guard->audit;

	ASSERT_HELD(&exchange->guard->lock);
	return audit ? audit_log_check_room(audit) : 0;
}

int exchange_record(struct control_exchange *exchange, const char *op, int result)
{
	struct guard *guard = exchange->guard;
	const int64_t now_ns = clock_monotonic_ns();
	struct caller caller;

	ASSERT_HELD(&guard->lock);
	if (exchange->refusal.rule && exchange->path)
		calls_note_refusal(&guard->calls, exchange->path, NULL, op, &exchange->refusal,
				   now_ns);
	callers_identify(&guard->callers, exchange->connection->peer, now_ns, &caller);
	caller.call = exchange->connection->call.number;
	return guard_record(guard,
			    (struct audit_event){ .op = op, .path = exchange->path, .bytes = -1 },
			    &caller, result, &exchange->refusal);
}
