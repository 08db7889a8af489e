#include "fuse/control/exchange.h"

#include "shared/fs/path.h"
#include "shared/text/text.h"

static const char *unescape(const char *text, char ret_bytes[static PATH_MAX])
{
	char escaped[TEXT_ESCAPED_SIZE(PATH_MAX)];

	if (!text)
		return NULL;
	text_copy(escaped, sizeof(escaped), text);
	text_copy(ret_bytes, PATH_MAX, text_unescape(escaped));
	return ret_bytes;
}

const char *exchange_bytes(const struct exchange *exchange, const char *key,
			   char ret_bytes[static PATH_MAX])
{
	return unescape(json_string(exchange->request, key), ret_bytes);
}

const char *exchange_path_of(const struct exchange *exchange, const char *text,
			     char ret_path[static PATH_MAX])
{
	const char *folder = exchange->connection->folder;
	char given[PATH_MAX];

	if (!unescape(text, given))
		return NULL;
	if (*folder && text_equal(given, "."))
		*given = '\0';
	return path_from(ret_path, folder, given) == 0 ? ret_path : NULL;
}

const char *exchange_path(const struct exchange *exchange, const char *key,
			  char ret_path[static PATH_MAX])
{
	return exchange_path_of(exchange, json_string(exchange->request, key), ret_path);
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

int exchange_number(const struct exchange *exchange, const char *key)
{
	const cJSON *number = json_member(exchange->request, key);

	return cJSON_IsNumber(number) ? number->valueint : 0;
}

int exchange_record(struct exchange *exchange, const char *op, int result)
{
	struct guard *guard = exchange->guard;
	const int64_t now_ns = clock_monotonic_ns();
	struct caller caller;

	if (exchange->refusal.rule && exchange->path)
		calls_note_refusal(&guard->calls, exchange->path, NULL, op, &exchange->refusal,
				   now_ns);
	callers_identify(&guard->callers, exchange->connection->peer, now_ns, &caller);
	caller.call = exchange->connection->call.number;
	return guard_record(guard,
			    (struct audit_event){ .op = op, .path = exchange->path, .bytes = -1 },
			    &caller, result, &exchange->refusal);
}

bool exchange_add_refusal(const struct exchange *exchange, cJSON *object,
			  const struct refusal *refusal)
{
	struct denial denial;

	refusal_describe(refusal, exchange->guard->config, &denial);
	return denial_to_json(object, "denial", &denial);
}

cJSON *exchange_add_row(cJSON *array)
{
	auto_json cJSON *row = cJSON_CreateObject();

	return cJSON_AddItemToArray(array, row) ? take_ptr(&row) : NULL;
}
