/* Reads a part of a text file, and checks that it is UTF-8. */
#include "mcp/tools/excerpt.h"

#include <inttypes.h>
#include <unistr.h>

#include "shared/fs/file.h"
#include "shared/text/encoding.h"

#define MAX_CHARACTER_BYTES 4

void excerpt_clear(struct excerpt *excerpt)
{
	free(excerpt->text);
}

static bool is_inside_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

static size_t character_start(const char *text, size_t at)
{
	for (int back = 1; back < MAX_CHARACTER_BYTES && is_inside_character(text[at]); back++)
		at--;
	return at;
}

static void fit(struct excerpt *excerpt)
{
	const char *text = excerpt->text;
	const size_t room = MIN(excerpt->length, excerpt->room);
	size_t kept = 0;

	for (const char *end; excerpt->lines_wanted > 0; excerpt->lines_wanted--) {
		end = memchr(text + kept, '\n', room - kept);
		if (!end)
			break;
		kept = (size_t)(end - text) + 1;
	}
	if (excerpt->lines_wanted > 0 && excerpt->length == room)
		return;

	excerpt->is_cut = excerpt->lines_wanted > 0;
	excerpt->length = excerpt->is_cut && kept == 0 ? character_start(text, room) : kept;
}

int excerpt_read(struct excerpt *excerpt, int fd, off_t size)
{
	/* One byte more than fits shows whether there is more, and where a character ends. */
	const size_t wanted = MIN((size_t)(size - excerpt->start), excerpt->room + 1);

	excerpt->text = calloc(wanted + 1, 1);
	if (!excerpt->text)
		return -ENOMEM;

	const ssize_t got = file_read_at(fd, excerpt->text, wanted, excerpt->start);
	if (got < 0)
		return (int)got;

	excerpt->length = (size_t)got;
	fit(excerpt);
	excerpt->text[excerpt->length] = '\0';
	return 0;
}

/* The name of the wide encoding whose byte order mark starts the file, or NULL. */
static const char *encoding_by_mark(int fd)
{
	char start[BOM_MAX_BYTES];
	const ssize_t got = pread(fd, start, sizeof(start), 0);
	const struct bom *bom = got > 0 ? bom_find(start, (size_t)got, 32) : NULL;

	if (!bom || bom->unit_bits == 8)
		return NULL;
	return bom->unit_bits == 16 ? "UTF-16" : "UTF-32";
}

static int refuse_marked(struct call *call, const char *path, const char *encoding)
{
	char remedy[64];

	snprintf(remedy, sizeof(remedy), "call read_text_file with encoding=%s", encoding);
	return call_fail(call, "INVALID_ENCODING", remedy,
			 "%.200s: %s text, by its byte order mark", path, encoding);
}

int excerpt_check(const struct excerpt *excerpt, struct call *call, const char *path, int fd)
{
	const char *text = excerpt->text;
	const size_t before_nul = strlen(text);
	const char *invalid = (const char *)u8_check((const uint8_t *)text, excerpt->length);

	if (!invalid && before_nul == excerpt->length)
		return 0;

	const char *marked = encoding_by_mark(fd);
	if (marked)
		return refuse_marked(call, path, marked);
	if (before_nul < excerpt->length)
		return call_fail(call, "BINARY_FILE",
				 "read_media_file gives its bytes; if it is UTF-16 text, call "
				 "read_text_file with encoding=UTF-16LE",
				 "%.200s: binary, with a NUL at byte %" PRId64, path,
				 excerpt->start + (off_t)before_nul);
	if (call_integer(call, "byteOffset", 0) > 0 && is_inside_character(*text))
		return call_fail(call, "VALIDATION_ERROR",
				 "use the byteOffset that the last result gave",
				 "\"byteOffset\" is not at the start of a UTF-8 character");
	return call_fail(call, "INVALID_ENCODING",
			 "call read_text_file with its encoding, such as encoding=latin1; "
			 "read_media_file gives its bytes",
			 "%.200s: not UTF-8 at byte %" PRId64, path,
			 excerpt->start + (invalid - text));
}
