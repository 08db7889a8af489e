/* Reads a file in blocks of whole lines, converting UTF-16. */
#include "search/reader.h"

#include <string.h>
#include <unistr.h>

#include "shared/base/error.h"
#include "shared/text/encoding.h"
#include "shared/text/text.h"

#define READ_BYTES (128 * KIB)
#define BLOCK_BYTES (512 * KIB)
#define REPLACEMENT 0xfffd

void reader_start(struct text_reader *reader, int fd)
{
	*reader = (struct text_reader){ .buffer = reader->buffer,
					.capacity = reader->capacity,
					.fd = fd };
}

void reader_release(struct text_reader *reader)
{
	free(reader->buffer);
}

static int make_room(struct text_reader *reader)
{
	if (reader->filled + READ_BYTES <= reader->capacity)
		return 0;
	if (reader->capacity >= READER_MAX_BYTES)
		return -EMSGSIZE;

	const size_t capacity = 2 * MAX(reader->capacity, BLOCK_BYTES);
	char *grown = realloc(reader->buffer, capacity);
	if (!grown)
		return -ENOMEM;

	reader->buffer = grown;
	reader->capacity = capacity;
	return 0;
}

static ssize_t read_raw(const struct text_reader *reader, void *bytes, size_t size)
{
	const ssize_t got = TEMP_FAILURE_RETRY(pread(reader->fd, bytes, size, reader->offset));

	return got < 0 ? last_error() : got;
}

static uint16_t unit_at(const struct text_reader *reader, const uint8_t *bytes)
{
	return reader->encoding == ENCODING_UTF16_LE ? bytes[0] | bytes[1] << 8
						     : bytes[0] << 8 | bytes[1];
}

/* Returns how many of the LENGTH bytes the character takes. */
static size_t decode_utf16(const struct text_reader *reader, const uint8_t *bytes, size_t length,
			   ucs4_t *ret_character)
{
	*ret_character = REPLACEMENT;
	if (length < 2)
		return length;

	const uint16_t units[] = { unit_at(reader, bytes),
				   length < 4 ? 0 : unit_at(reader, bytes + 2) };
	return 2 * (size_t)u16_mbtouc(ret_character, units, COUNT_OF(units));
}

static ssize_t read_utf16(struct text_reader *reader, uint8_t *ret_text)
{
	uint8_t raw[READ_BYTES / 4];
	size_t length = 0;
	size_t used = 0;

	const ssize_t got = read_raw(reader, raw, sizeof(raw));
	if (got < 0)
		return got;

	/* The last unit of a full buffer may be half a pair, and is read again. */
	while (used < MIN((size_t)got, sizeof(raw) - 2)) {
		ucs4_t character;

		used += decode_utf16(reader, raw + used, (size_t)got - used, &character);
		length += (size_t)u8_uctomb(ret_text + length, character, 4);
	}
	reader->offset += (off_t)used;
	return (ssize_t)length;
}

/* Returns the length of the mark with which TEXT starts. */
static size_t take_mark(struct text_reader *reader, const uint8_t *text, size_t length)
{
	const struct bom *bom = bom_find(text, length, 16);

	reader->encoding = ENCODING_BYTES;
	if (bom && bom->unit_bits == 16)
		reader->encoding = bom->is_big_endian ? ENCODING_UTF16_BE : ENCODING_UTF16_LE;
	return bom ? bom->length : 0;
}

static int read_more(struct text_reader *reader)
{
	const int r = make_room(reader);
	if (r < 0)
		return r;

	uint8_t *text = (uint8_t *)reader->buffer + reader->filled;
	const bool is_utf16 = reader->encoding >= ENCODING_UTF16_LE;
	const ssize_t length =
		is_utf16 ? read_utf16(reader, text) : read_raw(reader, text, READ_BYTES);
	if (length < 0)
		return (int)length;

	if (reader->encoding == ENCODING_UNKNOWN) {
		reader->offset = (off_t)take_mark(reader, text, (size_t)length);
		if (reader->offset > 0)
			return 0;
	}
	if (memchr(text, '\0', (size_t)length))
		return -EILSEQ;

	if (!is_utf16)
		reader->offset += length;
	reader->filled += (size_t)length;
	reader->ended = length == 0;
	return 0;
}

int reader_next(struct text_reader *reader, size_t keep_bytes, struct block *ret_block)
{
	const size_t dropped = reader->given - keep_bytes;
	size_t end = 0;

	if (reader->ended)
		return 0;

	reader->filled -= dropped;
	if (dropped > 0)
		memmove(reader->buffer, reader->buffer + dropped, reader->filled);

	while (!reader->ended && (end == 0 || reader->filled < keep_bytes + BLOCK_BYTES)) {
		const size_t old = reader->filled;
		const int r = read_more(reader);
		if (r < 0)
			return r;

		const char *newline = memrchr(reader->buffer + old, '\n', reader->filled - old);
		if (newline)
			end = (size_t)(newline + 1 - reader->buffer);
	}

	reader->given = reader->ended ? reader->filled : end;
	*ret_block = (struct block){ reader->buffer, reader->buffer + keep_bytes,
				     reader->buffer + reader->given, reader->ended };
	return 1;
}
