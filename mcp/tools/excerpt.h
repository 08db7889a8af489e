/* A part of a text file, as it is chosen, read and cut to size. */
#pragma once

#include <sys/types.h>

#include "mcp/tools/call.h"

#define EXCERPT_ALL_LINES INT64_MAX

struct excerpt {
	off_t start;
	size_t room;	      /* in bytes; enough for a character */
	int64_t lines_wanted; /* counts down as they are found */

	char *text;
	size_t length;
	bool is_cut;
};

/* Keeps the lines that are wanted and fit. A line that cannot fit is cut between characters. */
int excerpt_read(struct excerpt *excerpt, int fd, off_t size);

/* Fails the call unless what was read from FD is UTF-8 text. */
int excerpt_check(const struct excerpt *excerpt, struct call *call, const char *path, int fd);

static inline off_t excerpt_end(const struct excerpt *excerpt)
{
	return excerpt->start + (off_t)excerpt->length;
}

void excerpt_clear(struct excerpt *excerpt);
#define auto_excerpt scoped(excerpt_clear)
