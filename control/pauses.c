#include "control/pauses.h"

#include "control/client.h"

int control_talk_begin(int connection, const char *tool, struct denial *ret_denial)
{
	auto_json cJSON *request = cJSON_CreateObject();

	if (!json_add_escaped(request, "tool", tool) || !cJSON_AddTrueToObject(request, "talk"))
		return -ENOMEM;
	return control_ask_for_denial(connection, "begin", NULL, request, ret_denial);
}

int control_call_pause(int connection, uint64_t *ret_ticket)
{
	auto_json cJSON *request = cJSON_CreateObject();
	auto_json cJSON *reply = NULL;

	const int r = control_ask(connection, "pause", NULL, request, &reply);
	if (r < 0)
		return r;

	*ret_ticket = (uint64_t)cJSON_GetNumberValue(json_member(reply, "ticket"));
	return 0;
}

int control_call_resume(int connection, uint64_t ticket)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return cJSON_AddNumberToObject(request, "ticket", (double)ticket)
		       ? control_tell_unheeded(connection, "resume", request)
		       : -ENOMEM;
}
