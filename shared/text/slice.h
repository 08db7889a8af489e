/* Borrowed text, and text that is built with stdio. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "shared/base/scope.h"

/* A stretch of text that someone else owns. Lines end with LF. */

struct slice {
	const char *start;
	size_t length;
};

static inline const char *slice_end(struct slice slice)
{
	return slice.start + slice.length;
}

static inline struct slice slice_between(const char *start, const char *end)
{
	return (struct slice){ start, (size_t)(end - start) };
}

static inline bool slice_equal(struct slice a, struct slice b)
{
	return a.length == b.length && memcmp(a.start, b.start, a.length) == 0;
}

static inline bool slice_ends_line(struct slice slice)
{
	return slice.length && slice_end(slice)[-1] == '\n';
}

static inline void slice_print(struct slice slice, FILE *out)
{
	fwrite_unlocked(slice.start, 1, slice.length, out);
}

/* Takes the first line, and its LF, off REST. The result has no LF. */
struct slice slice_take_line(struct slice *rest);

/* What follows the first COUNT lines. */
struct slice slice_skip_lines(struct slice text, size_t count);

size_t slice_count_newlines(struct slice text);

/* A line's leading white space, and what is left without that at either end. */
struct slice slice_indent(struct slice line);
struct slice slice_trim(struct slice line);

/* How many bytes A and B share at their start and, of the rest, at their end. */
struct margins {
	size_t head;
	size_t tail;
};
struct margins slice_margins(struct slice a, struct slice b);

/* Text that is built with stdio, and frees itself. */

struct buffer {
	char *bytes; /* followed by a NUL */
	size_t length;
};

static inline void buffer_release(struct buffer *buffer)
{
	free(buffer->bytes);
}
#define auto_buffer scoped(buffer_release)

static inline FILE *buffer_open(struct buffer *buffer)
{
	return open_memstream(&buffer->bytes, &buffer->length);
}

/* The buffer's fields are good only after this. */
static inline int buffer_close(FILE *stream)
{
	const bool failed = ferror(stream);

	return fclose(stream) != 0 || failed ? -ENOMEM : 0;
}

static inline struct slice buffer_slice(const struct buffer *buffer)
{
	return (struct slice){ buffer->bytes, buffer->length };
}
