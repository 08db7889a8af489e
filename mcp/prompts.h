/* The team's prompts: short instructions that a person picks from the client's menu. */
#pragma once

#include "mcp/connection.h"

/* They come with the toolset. Without it the list is empty. */
bool prompts_are_offered(const struct mcp_connection *connection);

void prompts_list(struct mcp_connection *connection, const struct rpc_request *request);
void prompts_get(struct mcp_connection *connection, const struct rpc_request *request);
