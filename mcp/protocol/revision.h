/*
 * MCP has two eras. In the older, a handshake settles the revision. In the stateless one, each
 * request names its revision, and each result says what it is and who gave it.
 */
#pragma once

#include "mcp/protocol/rpc.h"

#define REVISION_STATELESS "2026-07-28"

enum era {
	ERA_HANDSHAKE = 1 << 0,
	ERA_STATELESS = 1 << 1,
};

struct revision {
	const char *date;
	bool has_batches;
	bool has_elicitation;
};

/* The handshake revision with which to answer a client that asks for DATE. */
const struct revision *revision_negotiate(const char *date);

enum era revision_era(const struct rpc_request *request);

/* Refuses a stateless request that is of another revision or lacks its metadata. */
bool revision_admit(const struct rpc_request *request);

/* What the client of a stateless request can do. */
const cJSON *revision_client_capabilities(const struct rpc_request *request);

/* These are false when out of memory. */
bool revision_add_server_info(cJSON *object, const char *key);
bool revision_add_supported(cJSON *object, const char *key);

/* Answers with RESULT, adding what the request's era requires. NULL reports a lack of memory. */
void revision_reply(const struct rpc_request *request, cJSON *result);

/* The same, for a stateless request that is to come again with more input. */
void revision_reply_unfinished(const struct rpc_request *request, cJSON *result);

/* The same, for the results that a stateless client may cache. */
void revision_reply_cacheable(const struct rpc_request *request, cJSON *result);
