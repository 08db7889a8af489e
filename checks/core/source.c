#include "checks/core/source.h"

#include <string.h>

/* Code takes about 0.2 µs a byte, but recovery from errors can take quadratic time. */
#define PARSE_BASE_US 5000000
#define PARSE_US_PER_BYTE 3

DEFINE_SCOPED(TSParser, ts_parser_delete)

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

static int index_lines(struct source_file *file)
{
	size_t count = 1;
	char bits = 0;

	for (uint32_t i = 0; i < file->length; i++) {
		count += file->text[i] == '\n';
		bits = (char)(bits | file->text[i]);
	}
	file->is_ascii = !(bits & 0x80);
	file->line_starts = calloc(count, sizeof(*file->line_starts));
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
	return index_lines(file) < 0 ? error_wrap(error, -ENOMEM, "cannot hold the text") : 0;
}

int source_parse(struct source_file *file, struct error *error)
{
	const struct language_info *language = &languages[file->language];

	if (file->tree || !language->grammar)
		return 0;

	scoped(ts_parser_delete_scoped) TSParser *parser = ts_parser_new();
	if (!ts_parser_set_language(parser, language->grammar()))
		return error_set(error, -ENOTSUP, "this libtree-sitter cannot use the %s grammar",
				 language->name);

	ts_parser_set_timeout_micros(parser,
				     PARSE_BASE_US + (uint64_t)file->length * PARSE_US_PER_BYTE);
	file->tree = ts_parser_parse_string(parser, NULL, file->text, file->length);
	return file->tree ? 0
			  : error_set(error, -ETIMEDOUT, "parsing it as %s takes too long",
				      language->name);
}

void source_close(struct source_file *file)
{
	ts_tree_delete(take_ptr(&file->tree));
	free(take_ptr(&file->text));
	free(take_ptr(&file->line_starts));
}

struct position source_position(const struct source_file *file, uint32_t offset)
{
	uint32_t low = 0;

	for (uint32_t high = file->line_count; high - low > 1;) {
		const uint32_t middle = low + (high - low) / 2;

		if (file->line_starts[middle] <= offset)
			low = middle;
		else
			high = middle;
	}

	struct position position = { .line = low + 1, .column = offset - file->line_starts[low] };

	for (uint32_t i = file->line_starts[low]; !file->is_ascii && i < offset; i++)
		position.column -= !starts_character(file->text[i]);
	return position;
}

uint32_t source_offset(const struct source_file *file, struct position position)
{
	const struct span line = source_line(file, position.line);
	uint32_t offset = line.start;

	for (uint32_t column = 0; offset < line.end && column < position.column;)
		column += starts_character(file->text[++offset]);
	return offset;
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
