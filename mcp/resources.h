/* The methods that treat files as resources. */
#pragma once

#include "mcp/connection.h"

/* Files as resources, named by file URIs. A request about one runs like a tool call. */

void resources_list(struct mcp_connection *connection, const struct rpc_request *request);
void resources_list_templates(struct mcp_connection *connection, const struct rpc_request *request);
void resources_read(struct mcp_connection *connection, const struct rpc_request *request);

/* Subscriptions to resources. A file need not exist yet, but the agent must be one to read it. */

/* In the era of the handshake. */
void resources_subscribe(struct mcp_connection *connection, const struct rpc_request *request);
void resources_unsubscribe(struct mcp_connection *connection, const struct rpc_request *request);

/* In the stateless era. It is acknowledged and never answered: the client ends it by cancelling. */
void resources_listen(struct mcp_connection *connection, const struct rpc_request *request);
