/* What the server holds for its one client. It belongs to the thread that reads the input. */
#pragma once

#include "mcp/catalog.h"
#include "mcp/pool.h"
#include "run/workspace_view.h"

struct connection {
	const struct config *config;
	struct output *output;
	struct catalog *catalog;
	struct pool *pool;
	struct workspace_view *view; /* opened at the first tool call */
	struct tokens *tokens;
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
void connection_submit(struct connection *connection, struct call *call);
