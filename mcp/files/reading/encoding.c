#include "mcp/files/reading/encoding.h"

#include <ctype.h>
#include <iconv.h>
#include <sys/mman.h>

#include "shared/fs/file.h"
#include "shared/text/encoding.h"

#define CHUNK_BYTES (64 * KIB)

const char *encoding_by_mark(int fd)
{
	char start[BOM_MAX_BYTES];
	const ssize_t got = pread(fd, start, sizeof(start), 0);
	const struct bom *bom = got > 0 ? bom_find(start, (size_t)got, 32) : NULL;

	if (!bom || bom->unit_bits == 8)
		return NULL;
	return bom->unit_bits == 16 ? "UTF-16" : "UTF-32";
}

bool encoding_is_utf8(const char *name)
{
	return !*name || strcasecmp(name, "utf-8") == 0 || strcasecmp(name, "utf8") == 0;
}

static bool is_open(iconv_t converter)
{
	return (intptr_t)converter != -1;
}

static void converter_close(const iconv_t *converter)
{
	if (is_open(*converter))
		iconv_close(*converter);
}

/* People also write "latin-1" and "utf_16_le", which iconv knows only without the punctuation. */
static iconv_t converter_open(const char *name)
{
	char bare[64] = "?";
	size_t length = 0;

	iconv_t converter = iconv_open("UTF-8", name);
	if (is_open(converter))
		return converter;

	for (; *name && length < sizeof(bare) - 1; name++)
		if (isalnum((unsigned char)*name))
			bare[length++] = *name;
	return iconv_open("UTF-8", bare);
}

/* Returns the length of what it wrote. *LEFT tells how far it came. */
static off_t convert(iconv_t converter, char *bytes, size_t *left, int to_fd)
{
	char chunk[CHUNK_BYTES];

	for (off_t written = 0;;) {
		/* A last round without input brings out what the converter holds back. */
		const bool is_last = *left == 0;
		size_t room = sizeof(chunk);
		char *end = chunk;

		if (iconv(converter, is_last ? NULL : &bytes, left, &end, &room) == (size_t)-1 &&
		    errno != E2BIG)
			return -EILSEQ;

		const int r = file_write_all(to_fd, chunk, (size_t)(end - chunk));
		if (r < 0)
			return r;
		written += end - chunk;
		if (is_last)
			return written;
	}
}

int encoding_convert(struct call *call, const char *path, int fd, const char *name, off_t *size)
{
	scoped(converter_close) iconv_t converter = converter_open(name);
	auto_free char *bytes = NULL;

	if (!is_open(converter))
		return call_fail(call, "VALIDATION_ERROR",
				 "name one such as latin1, windows-1252, UTF-16 or Shift_JIS",
				 "unknown encoding \"%.80s\"", name);

	const ssize_t length = (size_t)*size > ENCODING_MAX_BYTES
				       ? -EFBIG
				       : file_read_all(fd, ENCODING_MAX_BYTES, &bytes);
	if (length == -EFBIG)
		return call_fail(call, "FILE_SIZE_EXCEEDED", "make a UTF-8 copy of it with iconv",
				 "%.200s: over %zu MiB, which is too much to convert", path,
				 ENCODING_MAX_BYTES / MIB);
	if (length < 0)
		return call_fail_errno(call, (int)length, path);

	auto_close int converted = checked(memfd_create("text", MFD_CLOEXEC));
	size_t left = (size_t)length;

	*size = converted < 0 ? converted : convert(converter, bytes, &left, converted);
	if (*size == -EILSEQ)
		return call_fail(
			call, "INVALID_ENCODING", "try another encoding; latin1 takes every byte",
			"%.200s: not %.80s at byte %zu", path, name, (size_t)length - left);
	return *size < 0 ? call_fail_errno(call, (int)*size, path) : take_fd(&converted);
}
