/* JSON-RPC 2.0 over a stream of lines: parsing, ids, input, output, and requests in progress. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "shared/json/json.h"
#include "shared/json/rpc_scan.h"

/* Well above what a tool takes, so that the tool itself can say when an argument is too deep. */
#define RPC_MAX_DEPTH 256

/*
 * json_parse for TEXT that ends in a NUL. A double cannot hold every integer, so each number also
 * keeps its spelling, in valuestring.
 */
int rpc_parse(const char *text, size_t length, cJSON **ret_value, struct error *error);

/* Request ids and progress tokens, kept as JSON text so that they go back as they came. */

#define RPC_ID_SIZE 1024

struct rpc_id {
	char text[RPC_ID_SIZE];
};

#define RPC_ID_NULL ((struct rpc_id){ "null" })

/* VALUE is from rpc_parse. Unless it is a number or a string that fits, RET_ID stays as it is. */
bool rpc_id_read(const cJSON *value, struct rpc_id *ret_id);

/* Cuts a stream into lines, holding no more than one message's worth of it. */

#define INPUT_MAX_LINE_BYTES (64 * MIB)
#define INPUT_MAX_VALUES 1000000 /* parsed, each takes some hundred bytes */

/* Starts out zeroed. */
struct input_line {
	char *text; /* ends in a NUL */
	size_t length;
	size_t capacity;
	int failure; /* why the text was dropped: -EMSGSIZE, -E2BIG (too many values) or -ENOMEM */
	struct rpc_scan scan; /* sees the dropped text too */
};

typedef void input_handler(void *context, const struct input_line *line);

/*
 * Reads once from FD, and hands over each line that this completes, unless it is blank. LINE holds
 * the unfinished rest. Returns 0 at the end of the input, else 1 or a negative errno.
 */
int input_read(int fd, struct input_line *line, input_handler *handle, void *context);

/*
 * The id of a line that held one closed object, else null. It serves to refuse a line that cannot
 * be parsed, so that its sender does not wait in vain.
 */
struct rpc_id input_line_id(const struct input_line *line);

void input_line_clear(struct input_line *line);

/* Whole lines to the client, from any thread. */

struct rpc_output {
	int fd;
	int stop_fd; /* once this is readable, nobody waits for a client that does not read */
	pthread_mutex_t lock;
	atomic_int failure; /* the first, after which nothing is written; -ECANCELED if stopped */
};

/*
 * One line of input, and the one line that answers it. The line holds a message or a batch of them.
 * Each request still in progress holds a reference, and dropping the last one sends the answers.
 */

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

struct rpc_exchange;

/* Its pointers are valid while the exchange is held. */
struct rpc_request {
	struct rpc_exchange *exchange;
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
	struct rpc_output *output;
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
 * Ends a hold. False if the request got no result, as when that did not fit, or if the line could
 * not be written. Only the last release of a batch learns the latter.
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
void rpc_announce(struct rpc_output *output, const char *method, const cJSON *params);

/* Sends, at once, a request of our own. */
int rpc_ask(const struct rpc_request *request, unsigned id, const char *method,
	    const cJSON *params);
