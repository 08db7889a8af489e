#include "control/relayed.h"

#include "control/client.h"

#define CALLS_PER_PROMISE 64 /* with their ends, within what audit_log_check_room promises */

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

int control_relay_call(int connection, const char *tool, uint64_t number)
{
	auto_json cJSON *request = cJSON_CreateObject();
	auto_json cJSON *reply = NULL;

	if (!json_add_escaped(request, "tool", tool) ||
	    !cJSON_AddNumberToObject(request, "number", (double)number))
		return -ENOMEM;
	if (number % CALLS_PER_PROMISE == 1)
		return control_ask(connection, "relayed-call", NULL, request, &reply);
	return control_tell_unheeded(connection, "relayed-call", request);
}

int control_relay_end(int connection, const struct audit_call_end *end)
{
	auto_json cJSON *request = cJSON_CreateObject();
	const bool built = cJSON_AddNumberToObject(request, "number", (double)end->number) &&
			   cJSON_AddNumberToObject(request, "result", end->result) &&
			   json_add_escaped(request, "code", end->code);

	return built ? control_tell_unheeded(connection, "relayed-end", request) : -ENOMEM;
}
