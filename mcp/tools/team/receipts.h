/*
 * The latest calls that were handed messages. A client may cancel a call whose reply is already on
 * its way, and will then ignore that reply; its messages must become unread again.
 */
#pragma once

#include "mcp/tools/call.h"
#include "run/workspace_view.h"

#define RECEIPTS_KEPT 256

/* Starts out zeroed, but for its lock. */
struct receipts {
	pthread_mutex_t lock;
	struct kept_receipt {
		char *request_id; /* NULL for a free place */
		int64_t receipt;
		int64_t expires_ns;
	} kept[RECEIPTS_KEPT];
	size_t count; /* of all that were ever kept */
};

/* Has RECEIPT settled when CALL ends, and keeps it in case of a cancellation after that. */
int receipts_keep(struct call *call, int64_t receipt);

/* Returns once the messages are back, so that the client's next call finds them first. */
void receipts_cancel(struct receipts *receipts, const struct workspace_view *view,
		     const struct rpc_id *id);

void receipts_release(struct receipts *receipts);
