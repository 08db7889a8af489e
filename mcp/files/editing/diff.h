/* An edit's result: a unified diff in a Markdown fence, laid out as jsdiff does. */
#pragma once

#include "mcp/call.h"
#include "mcp/files/editing/document.h"

struct diff {
	struct buffer text;
	size_t bytes_left_out;
};

/* From the flat content BEFORE to that of AFTER, or fails the call. NAME is in the escaped form. */
int diff_make(struct call *call, const char *name, struct slice before,
	      const struct document *after, struct diff *ret_diff);
