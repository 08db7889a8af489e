/* Words a yes-or-no question for the client, and reads its answer. */
#include "mcp/protocol/elicitation.h"

#include "mcp/protocol/revision.h"
#include "shared/text/text.h"

#define METHOD "elicitation/create"
#define INPUT_KEY "confirmation"

bool elicitation_is_offered(const cJSON *capabilities)
{
	const cJSON *modes = json_member(capabilities, "elicitation");

	/* Naming no mode stands for forms. */
	return cJSON_IsObject(modes) && (json_member(modes, "form") || !json_member(modes, "url"));
}

/* A form without fields leaves the user its buttons. */
static bool add_form(cJSON *params, const char *message)
{
	return cJSON_AddStringToObject(params, "message", message) &&
	       cJSON_AddRawToObject(params, "requestedSchema",
				    "{\"type\":\"object\",\"properties\":{}}");
}

static enum consent consent_in(const cJSON *result)
{
	const char *action = json_string(result, "action") ?: "";

	if (text_equal(action, "accept"))
		return CONSENT_GIVEN;
	return text_equal(action, "decline") ? CONSENT_DECLINED : CONSENT_DISMISSED;
}

int elicitation_send(const struct rpc_request *request, unsigned id, const char *message)
{
	auto_json cJSON *params = cJSON_CreateObject();

	return add_form(params, message) ? rpc_ask(request, id, METHOD, params) : -ENOMEM;
}

void elicitation_cancel(const struct rpc_request *request, unsigned id)
{
	auto_json cJSON *params = cJSON_CreateObject();

	if (cJSON_AddNumberToObject(params, "requestId", id))
		rpc_notify(request, "notifications/cancelled", params);
}

enum consent elicitation_read_response(const cJSON *response)
{
	const cJSON *code = json_member(json_member(response, "error"), "code");

	if (cJSON_IsNumber(code) && code->valueint == RPC_METHOD_NOT_FOUND)
		return CONSENT_UNSUPPORTED;
	return consent_in(json_member(response, "result"));
}

void elicitation_reply(const struct rpc_request *request, const char *state, const char *message)
{
	auto_json cJSON *result = cJSON_CreateObject();
	cJSON *input = cJSON_AddObjectToObject(cJSON_AddObjectToObject(result, "inputRequests"),
					       INPUT_KEY);
	const bool built = cJSON_AddStringToObject(input, "method", METHOD) &&
			   add_form(cJSON_AddObjectToObject(input, "params"), message) &&
			   cJSON_AddStringToObject(result, "requestState", state);

	revision_reply_unfinished(request, built ? result : NULL);
}

enum consent elicitation_read_retry(const struct rpc_request *request, const char **ret_state)
{
	const cJSON *result =
		json_member(json_member(request->params, "inputResponses"), INPUT_KEY);

	*ret_state = json_string(request->params, "requestState") ?: "";
	return result ? consent_in(result) : CONSENT_PENDING;
}
