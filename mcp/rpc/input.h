/* Cuts a stream into lines, holding no more than one message's worth of it. */
#pragma once

#include "mcp/rpc/id.h"
#include "shared/json/rpc_scan.h"

#define INPUT_MAX_LINE_BYTES (64 * MIB)
#define INPUT_MAX_VALUES 1000000 /* parsed, each takes some hundred bytes */

/* Starts out zeroed. */
struct input_line {
	char *text; /* ends in a NUL */
	size_t length;
	size_t capacity;
	int failure; /* why the text was dropped: -EMSGSIZE, -E2BIG (too many values) or -ENOMEM */
	struct rpc_scan scan; /* sees the dropped text too */
};

typedef void input_handler(void *context, const struct input_line *line);

/*
 * Reads once from FD, and hands over each line that this completes, unless it is blank. LINE holds
 * the unfinished rest. Returns 0 at the end of the input, else 1 or a negative errno.
 */
int input_read(int fd, struct input_line *line, input_handler *handle, void *context);

/*
 * The id of a line that held one closed object, else null. It serves to refuse a line that cannot
 * be parsed, so that its sender does not wait in vain.
 */
struct rpc_id input_line_id(const struct input_line *line);

void input_line_clear(struct input_line *line);
