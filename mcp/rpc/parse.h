#pragma once

#include "shared/json/json.h"

/* Well above what a tool takes, so that the tool itself can say when an argument is too deep. */
#define RPC_MAX_DEPTH 256

/*
 * json_parse for TEXT that ends in a NUL. A double cannot hold every integer, so each number also
 * keeps its spelling, in valuestring.
 */
int rpc_parse(const char *text, size_t length, cJSON **ret_value, struct error *error);
