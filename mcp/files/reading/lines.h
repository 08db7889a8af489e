/* Finds lines in a file of any size, without holding it. A last line needs no newline. */
#pragma once

#include <sys/types.h>

#include "mcp/call.h"

/*
 * Where the line after the first COUNT starts, or SIZE if there is none. RET_SKIPPED is how many
 * lines precede that place.
 */
off_t lines_skip(struct call *call, int fd, off_t size, int64_t count, int64_t *ret_skipped);

/* Where the last COUNT lines start. */
off_t lines_find_last(struct call *call, int fd, off_t size, int64_t count);
