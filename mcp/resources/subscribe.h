/* Subscriptions to resources. A file need not exist yet, but the agent must be one to read it. */
#pragma once

#include "mcp/connection.h"

/* In the era of the handshake. */
void resources_subscribe(struct connection *connection, const struct rpc_request *request);
void resources_unsubscribe(struct connection *connection, const struct rpc_request *request);

/* In the stateless era. It is acknowledged and never answered: the client ends it by cancelling. */
void resources_listen(struct connection *connection, const struct rpc_request *request);
