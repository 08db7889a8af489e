#include "mcp/files/reading/lines.h"

#define CHUNK_BYTES (64 * KIB)

off_t lines_skip(struct call *call, int fd, off_t size, int64_t count, int64_t *ret_skipped)
{
	char chunk[CHUNK_BYTES];
	off_t line_start = 0;
	off_t position = 0;

	for (*ret_skipped = 0; *ret_skipped < count;) {
		const ssize_t got =
			pread(fd, chunk, MIN(sizeof(chunk), (size_t)(size - position)), position);
		if (got < 0)
			return last_error();
		if (got == 0) {
			*ret_skipped += line_start < position;
			return size;
		}

		for (const char *at = chunk; *ret_skipped < count; ++*ret_skipped) {
			at = memchr(at, '\n', (size_t)(chunk + got - at));
			if (!at)
				break;
			line_start = position + (++at - chunk);
		}
		position += got;

		const int r = call_progress(call, position, size);
		if (r < 0)
			return r;
	}
	return line_start;
}

off_t lines_find_last(struct call *call, int fd, off_t size, int64_t count)
{
	char chunk[CHUNK_BYTES];

	if (count == 0)
		return size;

	/* The last byte is left out: as a newline it would end a line, but start none. */
	for (off_t position = size - 1; position > 0;) {
		const size_t wanted = MIN(sizeof(chunk), (size_t)position);

		position -= (off_t)wanted;
		const ssize_t got = pread(fd, chunk, wanted, position);
		if (got < 0)
			return last_error();

		for (const char *at = chunk + got;
		     (at = memrchr(chunk, '\n', (size_t)(at - chunk)));)
			if (--count == 0)
				return position + (at - chunk) + 1;

		const int r = call_progress(call, size - position, size);
		if (r < 0)
			return r;
	}
	return 0;
}
