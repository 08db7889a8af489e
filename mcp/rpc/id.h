/* Request ids and progress tokens, kept as JSON text so that they go back as they came. */
#pragma once

#include <stdbool.h>

#include "mcp/rpc/parse.h"

#define RPC_ID_SIZE 1024

struct rpc_id {
	char text[RPC_ID_SIZE];
};

#define RPC_ID_NULL ((struct rpc_id){ "null" })

/* VALUE is from rpc_parse. Unless it is a number or a string that fits, RET_ID stays as it is. */
bool rpc_id_read(const cJSON *value, struct rpc_id *ret_id);
