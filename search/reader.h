/*
 * A file as text, in blocks of whole lines. The index and the matcher both read through this, so
 * they cannot disagree on what a file holds. A byte-order mark is dropped, and UTF-16 that has one
 * becomes UTF-8. All other bytes pass as they are.
 */
#pragma once

#include <stdbool.h>

#include "shared/base/macros.h"
#include "shared/base/scope.h"

#define READER_MAX_BYTES (64 * MIB) /* of a line, with what is kept before it */

enum reader_encoding {
	ENCODING_UNKNOWN,
	ENCODING_BYTES,
	ENCODING_UTF16_LE,
	ENCODING_UTF16_BE,
};

/* Zeroed, it is ready for reader_start. Its buffer serves one file after another. */
struct text_reader {
	char *buffer;
	size_t capacity;

	int fd;
	enum reader_encoding encoding;
	off_t offset;
	size_t filled;
	size_t given; /* how much of the buffer has been in a block */
	bool ended;
};

struct block {
	const char *kept; /* the end of the block before, which runs up to START */
	const char *start;
	const char *end;
	bool is_last;
};

void reader_start(struct text_reader *reader, int fd);

/*
 * Returns 1 with the next block, or 0 after the last. -EILSEQ means a NUL, which makes the whole
 * file binary, and -EMSGSIZE a line that is too long.
 */
int reader_next(struct text_reader *reader, size_t keep_bytes, struct block *ret_block);

void reader_release(struct text_reader *reader);
#define auto_reader scoped(reader_release)
