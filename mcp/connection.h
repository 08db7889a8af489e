/* A server's state for its one client, and the entry to the protocol's methods. */
#pragma once

#include "mcp/pool.h"
#include "mcp/toolsets.h"
#include "run/workspace_view.h"

/* It belongs to the thread that reads the input. */

struct mcp_connection {
	const struct config *config;
	struct rpc_output *output;
	struct catalog *catalog;
	struct pool *pool;
	struct workspace_view *view; /* opened at the first tool call */
	struct confirm_tokens *tokens;
	struct watches *watches;
	struct checks *checks;
	struct receipts *receipts;
	bool takes_batches;
	bool can_elicit; /* as the handshake said */
};

/*
 * Has the pool run CALL, of which the caller sets the request, tool, schema, arguments and reply.
 * It is recorded and counted like a tool call, whatever its method.
 */
void connection_submit(struct mcp_connection *connection, struct call *call);

/* The protocol's methods. They run on the thread that reads the input, so none may take long. */

/* An input_handler, whose context is the connection. */
void connection_receive(void *context, const struct input_line *line);
