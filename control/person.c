#include "control/person.h"

#include "shared/text/text.h"

int control_link_text(int connection, const char *path, char ret_text[static PATH_MAX])
{
	auto_json cJSON *request = cJSON_CreateObject();
	auto_json cJSON *reply = NULL;

	const int r = control_ask(connection, "link", path, request, &reply);
	if (r < 0)
		return r;

	char *text = cJSON_GetStringValue(json_member(reply, "text"));
	if (!text)
		return -EPROTO;
	text_copy(ret_text, PATH_MAX, text_unescape(text));
	return 0;
}

int control_record_host(int connection, const char *host_and_port, const char *rule)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return json_add_escaped(request, "rule", rule)
		       ? control_tell(connection, "host", host_and_port, request)
		       : -ENOMEM;
}

int control_summary(int connection, cJSON **ret_summary)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return control_ask(connection, "summary", NULL, request, ret_summary);
}

int control_question(int connection, cJSON **ret_question)
{
	auto_json cJSON *request = cJSON_CreateObject();
	auto_json cJSON *reply = NULL;
	const int r = control_ask(connection, "questions", NULL, request, &reply);

	*ret_question = r == 0 ? cJSON_DetachItemFromObjectCaseSensitive(reply, "question") : NULL;
	return r;
}

int control_answer(int connection, int id, enum answer answer)
{
	auto_json cJSON *request = cJSON_CreateObject();

	if (!cJSON_AddNumberToObject(request, "id", id) ||
	    !cJSON_AddNumberToObject(request, "answer", answer))
		return -ENOMEM;
	return control_tell(connection, "answer", NULL, request);
}

int control_grant(int connection, const char *path)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return control_tell(connection, "grant", path, request);
}

int control_checkpoint(int connection, uint64_t run, const char *name)
{
	auto_json cJSON *request = cJSON_CreateObject();

	if (!cJSON_AddNumberToObject(request, "run", (double)run) ||
	    !json_add_escaped(request, "name", name))
		return -ENOMEM;
	return control_tell(connection, "checkpoint", NULL, request);
}
