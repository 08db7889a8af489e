/*
 * Picks a few members out of JSON-RPC messages as they stream past, in constant memory. It reads
 * them as a parser would: in any order, through escapes, in batches, and with the last of two
 * members winning. A line's end starts it afresh, so what is not JSON does no lasting harm.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define SCAN_MAX_TOKEN 1024

enum rpc_scan_field {
	SCAN_ID,
	SCAN_METHOD,
	SCAN_RESULT,
	SCAN_ERROR,
	SCAN_NAME, /* these two are of "params" */
	SCAN_REQUEST_ID,
	SCAN_IS_ERROR, /* of "result" */
	SCAN_CODE,     /* of "error" */
	SCAN_FIELDS,
};

/* A value as it was written, cut to fit. An object or array has only its first byte. */
struct rpc_token {
	size_t length; /* 0 if there was none */
	char text[SCAN_MAX_TOKEN];
};

/* Starts out zeroed, but for the first three members. */
struct rpc_scan {
	/* Called on a message's last byte, unless NULL. A failure ends the feeding. */
	int (*heed)(const struct rpc_scan *scan, void *context);
	void *context;
	bool spans_lines; /* something other than a line's end frames the messages */
	struct rpc_token fields[SCAN_FIELDS]; /* of the latest message */
	size_t value_count;		      /* roughly: commas and opening brackets */
	bool has_batch;			      /* an array has begun outside a message */

	size_t batch_depth; /* of arrays around messages */
	size_t depth;	    /* 1 among a message's members; a batch does not count */
	bool in_string;
	bool after_backslash;
	bool awaits_key;
	struct rpc_token key;
	char section[16];	   /* the key of the message's member that this is in */
	struct rpc_token *filling; /* what the bytes of this key or value go to, or NULL */
};

int rpc_scan_feed(struct rpc_scan *scan, const char *bytes, size_t length);

/* Forgets the message that it is in. */
void rpc_scan_restart(struct rpc_scan *scan);

/* What a token means: a string's content, and a number in one spelling. Returns RET_TEXT. */
const char *rpc_token_text(const struct rpc_token *token, char ret_text[static SCAN_MAX_TOKEN]);
