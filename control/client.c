#include "control/client.h"

#include <limits.h>

#include "shared/text/text.h"

int control_connect(const char *socket_path, struct error *error)
{
	auto_close int connection = wire_connect(socket_path);
	const int r = connection < 0 ? connection : wire_peer(connection);

	if (r < 0)
		return error_wrap(error, r, "cannot reach the view's guard");
	return take_fd(&connection);
}

int control_ask(int connection, const char *op, const char *path, cJSON *request, cJSON **ret_reply)
{
	if (!cJSON_AddStringToObject(request, "op", op) || !json_add_escaped(request, "path", path))
		return -ENOMEM;

	const int r = wire_send(connection, request) ?: wire_receive(connection, ret_reply);

	return r ?: wire_result(*ret_reply);
}

int control_ask_for_denial(int connection, const char *op, const char *path, cJSON *request,
			   struct denial *ret_denial)
{
	auto_json cJSON *reply = NULL;

	return control_ask(connection, op, path, request, &reply)
		       ?: denial_from_json(json_member(reply, "denial"), ret_denial);
}

int control_tell(int connection, const char *op, const char *path, cJSON *request)
{
	auto_json cJSON *reply = NULL;

	return control_ask(connection, op, path, request, &reply);
}

int control_tell_unheeded(int connection, const char *op, cJSON *request)
{
	const bool built = cJSON_AddStringToObject(request, "op", op) &&
			   cJSON_AddTrueToObject(request, "unheeded");

	return built ? wire_send(connection, request) : -ENOMEM;
}

int control_enter(int connection, const char *folder)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return cJSON_AddNumberToObject(request, "thread", gettid())
		       ? control_tell(connection, "enter", folder, request)
		       : -ENOMEM;
}

int control_call_begin(int connection, const char *tool, const char *path,
		       struct denial *ret_denial)
{
	auto_json cJSON *request = cJSON_CreateObject();

	/* A path too long to open is no reason to leave the call out of the audit. */
	if (path && strnlen(path, PATH_MAX) == PATH_MAX)
		path = NULL;
	if (!json_add_escaped(request, "tool", tool))
		return -ENOMEM;
	return control_ask_for_denial(connection, "begin", path, request, ret_denial);
}

int control_call_join(int connection, pid_t leader)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return cJSON_AddNumberToObject(request, "leader", leader)
		       ? control_tell(connection, "join", NULL, request)
		       : -ENOMEM;
}

int control_call_denial(int connection, struct denial *ret_denial)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return control_ask_for_denial(connection, "denial", NULL, request, ret_denial);
}

int control_call_take_denial(int connection, struct denial *ret_denial)
{
	auto_json cJSON *request = cJSON_CreateObject();

	if (!cJSON_AddTrueToObject(request, "forget"))
		return -ENOMEM;
	return control_ask_for_denial(connection, "denial", NULL, request, ret_denial);
}

int control_call_end(int connection, enum audit_result result, const char *code, const char *rule)
{
	auto_json cJSON *request = cJSON_CreateObject();

	/* RULE comes from a denial, so it is in the escaped form already. */
	if (!cJSON_AddNumberToObject(request, "result", result) ||
	    !json_add_escaped(request, "code", code) ||
	    (rule && !cJSON_AddStringToObject(request, "rule", rule)))
		return -ENOMEM;
	return control_tell(connection, "end", NULL, request);
}

int control_call_end_unheeded(int connection)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return cJSON_AddNumberToObject(request, "result", AUDIT_OK)
		       ? control_tell_unheeded(connection, "end", request)
		       : -ENOMEM;
}

int control_check(int connection, const char *path, bool changing, struct denial *ret_denial)
{
	auto_json cJSON *request = cJSON_CreateObject();

	if (!cJSON_AddBoolToObject(request, "changing", changing))
		return -ENOMEM;
	return control_ask_for_denial(connection, "check", path, request, ret_denial);
}

int control_draft(int connection, const char *path, const struct draft_basis *basis,
		  struct draft_name *ret_name)
{
	auto_json cJSON *request = cJSON_CreateObject();
	auto_json cJSON *reply = NULL;

	if (!cJSON_AddStringToObject(request, "basis", basis->text))
		return -ENOMEM;

	const int r = control_ask(connection, "draft", path, request, &reply);
	if (r == 0)
		text_copy(ret_name->text, sizeof(ret_name->text), json_string(reply, "name") ?: "");
	return r;
}

int control_explain(int connection, const char *path, cJSON **ret_explanation)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return control_ask(connection, "explain", path, request, ret_explanation);
}

int control_birth(int connection, const char *path, time_t *ret_seconds)
{
	auto_json cJSON *request = cJSON_CreateObject();
	auto_json cJSON *reply = NULL;

	const int r = control_ask(connection, "birth", path, request, &reply);
	if (r == 0)
		*ret_seconds = (time_t)cJSON_GetNumberValue(json_member(reply, "seconds"));
	return r;
}

int control_query(int connection, const struct query *query, struct query_answer *ret_answer)
{
	auto_json cJSON *request = cJSON_CreateObject();
	auto_json cJSON *reply = NULL;

	const int r = query_to_json(query, request)
			      ?: control_ask(connection, "query", query->path, request, &reply);
	if (r == 0)
		query_answer_from_json(reply, ret_answer);
	return r;
}
