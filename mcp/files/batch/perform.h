#pragma once

#include "mcp/crew.h"
#include "mcp/files/batch/operation.h"

/* Does a rehearsed operation, or fails the call. It overwrites no more than the rehearsal found. */
int operation_perform(struct call *call, const struct operation *operation, struct meter *meter);

/* How far that advances the meter. */
static inline int64_t operation_weight(const struct operation *operation)
{
	return 1 + operation->entries + operation->bytes;
}
