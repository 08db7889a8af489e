/* The protocol's methods. They run on the thread that reads the input, so none may take long. */
#pragma once

#include "mcp/catalog.h"
#include "mcp/pool.h"
#include "mcp/server.h"

struct connection {
	const struct config *config;
	struct output *output;
	struct catalog *catalog;
	struct pool *pool;
	struct mcp_view_source source;
	struct mcp_view view; /* its root_fd is negative until the first tool call */
	bool takes_batches;
};

/* An input_handler, whose context is the connection. */
void methods_receive(void *context, const struct input_line *line);
