/* Opening a source file: its language, its character set, and the index of its lines. */
#include "checks/core/source.h"

#include <ctype.h>
#include <iconv.h>
#include <string.h>
#include <strings.h>

#include "shared/base/scope.h"
#include "shared/fs/path.h"
#include "shared/text/encoding.h"
#include "shared/text/text.h"

const struct language_info languages[LANGUAGE_COUNT] = {
	[LANGUAGE_TEXT] = { .name = "text" },
	[LANGUAGE_PYTHON] = { "python", { ".py", ".pyi", ".pyw" } },
	[LANGUAGE_JAVASCRIPT] = { "javascript", { ".js", ".jsx", ".mjs", ".cjs" } },
	[LANGUAGE_TYPESCRIPT] = { "typescript", { ".ts", ".mts", ".cts" } },
	[LANGUAGE_TSX] = { "tsx", { ".tsx" } },
};

static const char *extension_of(const char *path)
{
	return strrchr(path_name(path), '.') ?: "";
}

enum language language_of(const char *path)
{
	const char *extension = extension_of(path);

	for (enum language language = 0; language < LANGUAGE_COUNT; language++) {
		for (const char *const *known = languages[language].extensions; *known; known++) {
			if (strcasecmp(*known, extension) == 0)
				return language;
		}
	}
	return LANGUAGE_TEXT;
}

bool language_is_stub(const char *path)
{
	return strcasecmp(extension_of(path), ".pyi") == 0;
}

#define MAX_GROWTH 4 /* bytes for a byte, between any two character sets */

/* How Python's names begin, where iconv's differ. Emacs adds endings such as -unix. */
static const struct {
	const char *python;
	const char *charset;
} spellings[] = {
	{ "utf-8", "" },
	{ "utf8", "" },
	{ "latin-1", "LATIN1" },
	{ "iso-latin-1", "LATIN1" },
	{ "latin-9", "LATIN-9" },
	{ "mac-roman", "MACINTOSH" },
	{ "macroman", "MACINTOSH" },
	{ "shift-jis", "CP932" },
};

static void respell_for_iconv(struct encoding *encoding)
{
	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		const char *rest = text_after(encoding->charset, spellings[i].python);

		if (rest && (!*rest || *rest == '-')) {
			text_copy(encoding->charset, sizeof(encoding->charset),
				  spellings[i].charset);
			return;
		}
	}
}

static void name_charset(const char *name, const char *end, struct encoding *encoding)
{
	char *charset = encoding->charset;

	for (size_t i = 0; name + i < end && i + 1 < sizeof(encoding->charset); i++) {
		const unsigned char letter = name[i] == '_' ? '-' : name[i];

		if (!isalnum(letter) && letter != '-' && letter != '.')
			break;
		charset[i] = (char)tolower(letter);
	}
	respell_for_iconv(encoding);
}

static const char *skip(const char *at, const char *end, const char *set, bool is_in_set)
{
	while (at < end && (*at && strchr(set, *at)) == is_in_set)
		at++;
	return at;
}

/* PEP 263: a comment on one of the first two lines, with no code before it. */
static struct encoding read_coding_line(const char *at, const char *end)
{
	static const char word[] = "coding";
	struct encoding encoding = { 0 };

	for (int line = 0; line < 2 && at < end; line++) {
		const char *line_end = skip(at, end, "\r\n", false);

		at = skip(at, line_end, " \t\f", true);
		if (at < line_end && *at != '#')
			break;
		while ((at = memmem(at, line_end - at, word, strlen(word)))) {
			at += strlen(word);
			if (at < line_end && (*at == ':' || *at == '=')) {
				name_charset(skip(at + 1, line_end, " \t", true), line_end,
					     &encoding);
				return encoding;
			}
		}
		at = line_end + (end - line_end > 1 && memcmp(line_end, "\r\n", 2) == 0);
		at += at < end;
	}
	return encoding;
}

struct encoding encoding_detect(const char *saved, size_t length, enum language language)
{
	const struct bom *bom = bom_find(saved, length, 16);
	struct encoding encoding = { .bom_length = bom ? bom->length : 0 };

	if (!bom && language == LANGUAGE_PYTHON)
		return read_coding_line(saved, saved + length);
	if (bom && bom->unit_bits > 8)
		text_copy(encoding.charset, sizeof(encoding.charset), bom->charset);
	return encoding;
}

static int transcode(const char *to, const char *from, const char *input, size_t length,
		     struct bytes *output)
{
	iconv_t converter = iconv_open(to, from);
	if ((intptr_t)converter == -1)
		return last_error();

	char *in = (char *)input;
	char *out = output->data;
	size_t room = length * MAX_GROWTH;
	const int r = iconv(converter, &in, &length, &out, &room) == (size_t)-1 ? -EILSEQ : 0;

	iconv_close(converter);
	output->length = out - output->data;
	return r;
}

static int convert(const char *charset, bool decodes, const char *input, size_t length,
		   struct bytes *ret_output, struct error *error)
{
	auto_free char *data = malloc(length * (*charset ? MAX_GROWTH : 1) + 1);
	struct bytes output = { data, length };
	int r = 0;

	if (!data)
		return error_wrap(error, -ENOMEM, "cannot hold the text");
	if (!*charset)
		memcpy(data, input, length);
	else if (decodes)
		r = transcode("UTF-8", charset, input, length, &output);
	else
		r = transcode(charset, "UTF-8", input, length, &output);

	if (r == -EILSEQ)
		return error_set(error, -EBADMSG, "it is not in %s, as it says; save it as UTF-8",
				 charset);
	if (r < 0)
		return error_set(error, -EBADMSG, "its encoding, %s, is unknown; save it as UTF-8",
				 charset);

	data[output.length] = '\0';
	*ret_output = (struct bytes){ take_ptr(&data), output.length };
	return 0;
}

int encoding_decode(const struct encoding *encoding, const char *saved, size_t length,
		    struct bytes *ret_text, struct error *error)
{
	return convert(encoding->charset, true, saved + encoding->bom_length,
		       length - encoding->bom_length, ret_text, error);
}

int encoding_encode(const struct encoding *encoding, const char *text, size_t length,
		    struct bytes *ret_saved, struct error *error)
{
	return convert(encoding->charset, false, text, length, ret_saved, error);
}

#define BLOCK_BYTES 64

static bool starts_character(char byte)
{
	return (byte & 0xc0) != 0x80;
}

static void unify_line_ends(struct source_file *file)
{
	char *out = memchr(file->text, '\r', file->length);
	if (!out)
		return;

	for (const char *in = out; in < file->text + file->length; in++) {
		if (*in != '\r')
			*out++ = *in;
		else if (in[1] != '\n')
			*out++ = '\n';
	}
	*out = '\0';
	file->length = out - file->text;
}

static int index_text(struct source_file *file)
{
	uint32_t lines = 1;
	uint32_t characters = 0;

	file->block_characters = calloc(file->length / BLOCK_BYTES + 1, sizeof(uint32_t));
	if (!file->block_characters)
		return -ENOMEM;
	file->is_ascii = true;
	for (uint32_t i = 0; i <= file->length; i++) {
		if (i % BLOCK_BYTES == 0)
			file->block_characters[i / BLOCK_BYTES] = characters;
		characters += starts_character(file->text[i]);
		lines += file->text[i] == '\n';
		file->is_ascii &= !(file->text[i] & 0x80);
	}

	file->line_starts = calloc(lines, sizeof(*file->line_starts));
	if (!file->line_starts)
		return -ENOMEM;
	file->line_count = 1;
	for (const char *at = file->text; (at = strchr(at, '\n'));)
		file->line_starts[file->line_count++] = ++at - file->text;
	return 0;
}

int source_open(const char *path, const char *bytes, size_t length, struct source_file *ret_file,
		struct error *error)
{
	struct source_file *file = ret_file;
	struct bytes text;

	*file = (struct source_file){
		.path = path, .language = language_of(path), .saved = bytes, .saved_length = length
	};
	if (length > SOURCE_MAX_BYTES)
		return error_set(error, -EFBIG, "it is larger than %zu MiB",
				 SOURCE_MAX_BYTES / MIB);

	file->encoding = encoding_detect(bytes, length, file->language);
	const int r = encoding_decode(&file->encoding, bytes, length, &text, error);
	if (r < 0)
		return r;

	file->text = text.data;
	file->length = text.length;
	if (memchr(file->text, '\0', file->length))
		return error_set(error, -EILSEQ, "it is not text: it holds a NUL byte");

	unify_line_ends(file);
	return index_text(file) < 0 ? error_wrap(error, -ENOMEM, "cannot hold the text") : 0;
}

void source_close(struct source_file *file)
{
	assert(!file->tree);
	free(take_ptr(&file->text));
	free(take_ptr(&file->line_starts));
	free(take_ptr(&file->block_characters));
}

static uint32_t characters_before(const struct source_file *file, uint32_t offset)
{
	uint32_t count = file->block_characters[offset / BLOCK_BYTES];

	for (uint32_t i = offset - offset % BLOCK_BYTES; i < offset; i++)
		count += starts_character(file->text[i]);
	return count;
}

uint32_t source_line_number(const struct source_file *file, uint32_t offset)
{
	uint32_t low = 0;

	for (uint32_t high = file->line_count; high - low > 1;) {
		const uint32_t middle = low + (high - low) / 2;

		if (file->line_starts[middle] <= offset)
			low = middle;
		else
			high = middle;
	}
	return low + 1;
}

struct position source_position(const struct source_file *file, uint32_t offset)
{
	const uint32_t line = source_line_number(file, offset);

	return (struct position){ line,
				  characters_before(file, MIN(offset, file->length)) -
					  characters_before(file, file->line_starts[line - 1]) };
}

struct span source_line(const struct source_file *file, uint32_t line)
{
	if (line > file->line_count)
		return (struct span){ file->length, file->length };

	line = MAX(line, 1);
	return (struct span){ file->line_starts[line - 1], line < file->line_count
								   ? file->line_starts[line] - 1
								   : file->length };
}
