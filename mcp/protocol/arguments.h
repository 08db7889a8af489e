/* Checks a call's arguments against its tool's JSON Schema. */
#pragma once

#include "mcp/protocol/rpc.h"

/*
 * An argument whose schema has only a description, or is an object without properties, is the
 * caller's own data. This turns each into a raw item, which holds its text as it came.
 */
int arguments_keep_verbatim(const cJSON *schema, const struct rpc_request *request,
			    cJSON *arguments);

/*
 * Knows type, enum, minimum, maximum and default; an array's items, minItems and maxItems; and an
 * object's properties and required. A member that the schema does not name is refused, so schemas
 * spend no bytes on saying so. On success, nulls have been dropped, since models send them for what
 * they mean to leave out, and defaults have been filled in.
 */
int arguments_check(const cJSON *schema, cJSON *arguments, struct error *error);

/* Refuses a schema that demands something which arguments_check would let pass. */
int arguments_check_schema(const cJSON *schema, struct error *error);
