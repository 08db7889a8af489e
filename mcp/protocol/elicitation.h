/* The protocol's way of asking the client's user, here only ever for a yes or a no. */
#pragma once

#include "mcp/protocol/rpc.h"

enum consent {
	CONSENT_PENDING,
	CONSENT_GIVEN,
	CONSENT_DECLINED,
	CONSENT_DISMISSED,   /* the question was closed, or failed, without a choice */
	CONSENT_UNSUPPORTED, /* the client cannot ask after all */
};

/* Whether a client with these CAPABILITIES can show a form. */
bool elicitation_is_offered(const cJSON *capabilities);

/* In the handshake era, the question is a request of ours, and a response answers it. */
int elicitation_send(const struct rpc_request *request, unsigned id, const char *message);
void elicitation_cancel(const struct rpc_request *request, unsigned id);
enum consent elicitation_read_response(const cJSON *response);

/* In the stateless era, it is the reply to REQUEST, which comes again with STATE and the answer. */
void elicitation_reply(const struct rpc_request *request, const char *state, const char *message);
enum consent elicitation_read_retry(const struct rpc_request *request, const char **ret_state);
