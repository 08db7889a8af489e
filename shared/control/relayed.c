#include "shared/control/relayed.h"

#include "shared/control/client.h"

int control_relay_event(int connection, const struct audit_event *event)
{
	auto_json cJSON *request = cJSON_CreateObject();
	auto_json cJSON *reply = NULL;
	const bool built = json_add_escaped(request, "event", event->op) &&
			   json_add_escaped(request, "path2", event->path2) &&
			   json_add_escaped(request, "rule", event->rule) &&
			   cJSON_AddNumberToObject(request, "result", event->result);

	return built ? control_ask(connection, "relayed-event", event->path, request, &reply)
		     : -ENOMEM;
}

int control_relay_call(int connection, const char *tool, uint64_t *ret_number)
{
	auto_json cJSON *request = cJSON_CreateObject();
	auto_json cJSON *reply = NULL;

	if (!json_add_escaped(request, "tool", tool))
		return -ENOMEM;

	const int r = control_ask(connection, "relayed-call", NULL, request, &reply);
	if (r < 0)
		return r;

	*ret_number = (uint64_t)json_member(reply, "number")->valuedouble;
	return 0;
}

int control_relay_end(int connection, const struct audit_call_end *end)
{
	auto_json cJSON *request = cJSON_CreateObject();
	const bool built = cJSON_AddStringToObject(request, "op", "relayed-end") &&
			   cJSON_AddNumberToObject(request, "number", (double)end->number) &&
			   cJSON_AddNumberToObject(request, "result", end->result) &&
			   json_add_escaped(request, "code", end->code) &&
			   cJSON_AddTrueToObject(request, "unheeded");

	return built ? wire_send(connection, request) : -ENOMEM;
}
