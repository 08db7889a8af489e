#include "control/journal.h"

int control_batch_begin(int connection, struct denial *ret_denial)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return control_ask_for_denial(connection, "batch", NULL, request, ret_denial);
}

int control_batch_commit(int connection)
{
	auto_json cJSON *request = cJSON_CreateObject();
	auto_json cJSON *reply = NULL;

	return control_ask(connection, "commit", NULL, request, &reply);
}

int control_batch_roll_back(int connection, cJSON **ret_reply)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return control_ask(connection, "rollback", NULL, request, ret_reply);
}

int control_foresee(int connection, const struct planned_change *planned_change,
		    struct denial *ret_denial)
{
	auto_json cJSON *request = cJSON_CreateObject();

	if (!cJSON_AddNumberToObject(request, "change", planned_change->change) ||
	    !cJSON_AddNumberToObject(request, "type", planned_change->type) ||
	    !cJSON_AddNumberToObject(request, "size", (double)planned_change->size) ||
	    !json_add_escaped(request, "to", planned_change->to))
		return -ENOMEM;
	return control_ask_for_denial(connection, "foresee", planned_change->path, request,
				      ret_denial);
}

int control_history(int connection, const struct history_request *history, cJSON **ret_reply)
{
	auto_json cJSON *request = cJSON_CreateObject();

	if (!cJSON_AddNumberToObject(request, "action", history->action) ||
	    !cJSON_AddNumberToObject(request, "offset", history->offset) ||
	    !json_add_escaped(request, "checkpoint", history->checkpoint) ||
	    !cJSON_AddItemReferenceToObject(request, "paths", (cJSON *)history->paths))
		return -ENOMEM;
	return control_ask(connection, "history", NULL, request, ret_reply);
}
