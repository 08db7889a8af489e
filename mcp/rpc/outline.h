/*
 * What can be learnt of a message as it streams past, without keeping or parsing it. That is enough
 * to address the refusal of one that cannot be parsed, so that its sender does not wait in vain.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "mcp/rpc/id.h"

/* Starts out zeroed. */
struct outline {
	size_t value_count; /* roughly: commas and opening brackets */
	long depth;
	bool in_string;
	bool after_backslash;
	char member[RPC_ID_SIZE + sizeof("\"id\":")]; /* the current top-level member, so far */
	size_t member_length;
	char id[RPC_ID_SIZE];
};

void outline_feed(struct outline *outline, const char *bytes, size_t length);

/* The id of a message that was one closed object, else null. */
struct rpc_id outline_id(const struct outline *outline);
