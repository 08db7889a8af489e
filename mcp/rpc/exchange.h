/*
 * One line of input, and the one line that answers it. The line holds a message or a batch of them.
 * Each request still in progress holds a reference, and dropping the last one sends the answers.
 */
#pragma once

#include "mcp/rpc/input.h"
#include "mcp/rpc/output.h"

/* Clients disconnect at 10 MiB. The rest is room for the errors that stand in for the excess. */
#define RPC_MAX_ANSWER_BYTES (8 * MIB)
#define RPC_MAX_BATCH 1000

enum rpc_error_code {
	RPC_PARSE_ERROR = -32700,
	RPC_INVALID_REQUEST = -32600,
	RPC_METHOD_NOT_FOUND = -32601,
	RPC_INVALID_PARAMS = -32602,
	RPC_INTERNAL_ERROR = -32603,
	RPC_UNSUPPORTED_VERSION = -32022,
	RPC_RESOURCE_NOT_FOUND = -32002,
	RPC_BUSY = -32000,
};

struct exchange;

/* Its pointers are valid while the exchange is held. */
struct rpc_request {
	struct exchange *exchange;
	bool is_notification;
	struct rpc_id id;
	const char *method;
	cJSON *params; /* an object, or NULL */
	size_t bytes;  /* its share of the line */
	size_t place;  /* in its batch */
	const cJSON *message;
	const char *text; /* where that starts in the line; only until its handler returns */
};

struct rpc_receiver {
	struct output *output;
	bool takes_batches;
	void (*handle)(void *context, const struct rpc_request *request);
	void (*handle_response)(void *context, const cJSON *response); /* to rpc_ask */
	void *context;
};

/* Hands over the well-formed messages in LINE, and refuses the rest. */
void rpc_receive(const struct rpc_receiver *receiver, const struct input_line *line);

/* Keeps a request beyond its handler's return, for any thread to answer. */
void rpc_hold(const struct rpc_request *request);

/*
 * False if it got no result, as when that did not fit, or if the line could not be written. Only
 * the last release of a batch learns the latter.
 */
bool rpc_release(const struct rpc_request *request);

/* A RESULT of NULL reports a lack of memory. */
void rpc_reply(const struct rpc_request *request, const cJSON *result);

/* DATA may be NULL. The message may hold any bytes. */
void rpc_refuse(const struct rpc_request *request, enum rpc_error_code code, const cJSON *data,
		const char *format, ...) PRINTF_LIKE(4, 5);

/* Sends, at once, a notification about REQUEST. */
void rpc_notify(const struct rpc_request *request, const char *method, const cJSON *params);

/* The same for one that belongs to no request in progress. */
void rpc_announce(struct output *output, const char *method, const cJSON *params);

/* Sends, at once, a request of our own. */
int rpc_ask(const struct rpc_request *request, unsigned id, const char *method,
	    const cJSON *params);
