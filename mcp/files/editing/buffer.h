/* Text that is built with stdio, and frees itself. */
#pragma once

#include "mcp/files/editing/slice.h"
#include "shared/base/scope.h"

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
