#include "control/team.h"

#include "control/attachment.h"
#include "control/client.h"
#include "team/limits.h"

/* A control character takes six bytes in JSON. */
#define MAX_RESULT_BYTES (8 * (size_t)TEAM_MAX_BODY_BYTES)

static int send_request(int connection, const struct team_request *request)
{
	auto_json cJSON *message = cJSON_CreateObject();
	const bool built =
		cJSON_AddStringToObject(message, "op", "team") &&
		cJSON_AddStringToObject(message, "action", request->action) &&
		cJSON_AddItemReferenceToObject(message, "arguments", (cJSON *)request->arguments) &&
		cJSON_AddNumberToObject(message, "patience", request->patience) &&
		cJSON_AddNumberToObject(message, "waited", (double)request->waited_ms);

	return built ? attachment_send(connection, message, request->body, -EBADF) : -ENOMEM;
}

int control_team_ask(int connection, const struct team_request *request, struct team_answer *answer)
{
	auto_attachment struct attachment attachment = ATTACHMENT_EMPTY;
	auto_json cJSON *reply = NULL;

	const int r = send_request(connection, request) ?: wire_receive(connection, &reply)
			      ?: attachment_receive_text(connection, reply, MAX_RESULT_BYTES, &attachment)
			      ?: attachment_receive_fd(connection, reply, &attachment) ?: wire_result(reply);
	if (r < 0)
		return r;

	const cJSON *receipt = json_member(reply, "receipt");

	denial_from_json(json_member(reply, "denial"), &answer->failure);
	answer->wakeup_fd = take_fd(&attachment.fd);
	answer->result = take_ptr(&attachment.text);
	answer->receipt = receipt ? (int64_t)receipt->valuedouble : 0;
	return 0;
}

int control_team_confirm(int connection, int64_t receipt)
{
	auto_json cJSON *request = cJSON_CreateObject();
	const bool built = cJSON_AddNumberToObject(request, "receipt", (double)receipt) &&
			   cJSON_AddTrueToObject(request, "taken");

	return built ? control_tell_unheeded(connection, "settle", request) : -ENOMEM;
}

int control_team_give_back(int connection, int64_t receipt)
{
	auto_json cJSON *request = cJSON_CreateObject();

	return cJSON_AddNumberToObject(request, "receipt", (double)receipt)
		       ? control_tell(connection, "settle", NULL, request)
		       : -ENOMEM;
}
