/* Checks a call's arguments against its tool's JSON Schema. */
#pragma once

#include "shared/base/json.h"

/*
 * Knows an object's required and properties, and their type, enum, minimum, maximum and default.
 * An argument that the schema does not name is refused. On success, nulls have been dropped, since
 * models send them for what they mean to leave out, and defaults have been filled in.
 */
int arguments_check(const cJSON *schema, cJSON *arguments, struct error *error);

/* Refuses a schema that demands something which arguments_check would let pass. */
int arguments_check_schema(const cJSON *schema, struct error *error);
