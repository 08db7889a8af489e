#include "checks/core/source.h"

#include <string.h>

#include "checks/core/respell/respell.h"
#include "shared/base/clock.h"

/*
 * Code takes about 0.2 µs a byte, but recovery from errors can take quadratic time. The parser's
 * own limit goes by the wall clock, and so would fail sound files on a busy machine.
 */
#define PARSE_BASE_CPU_NS (3 * NS_PER_SECOND)
#define PARSE_CPU_NS_PER_BYTE 2000
#define PARSE_CHUNK_BYTES 1024

#define BLOCK_BYTES 64

struct feed {
	const char *text;
	uint32_t length;
	int64_t deadline_ns;
	size_t is_late; /* the parser's flag for cancelling */
};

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

static const char *feed_parser(void *context, uint32_t offset, UNUSED TSPoint point,
			       uint32_t *ret_length)
{
	struct feed *feed = context;

	offset = MIN(offset, feed->length);
	feed->is_late = clock_ns(CLOCK_THREAD_CPUTIME_ID) > feed->deadline_ns;
	*ret_length = MIN(feed->length - offset, PARSE_CHUNK_BYTES);
	return feed->text + offset;
}

static TSTree *parse(TSParser *parser, struct feed *feed, const char *text)
{
	feed->text = text;
	return ts_parser_parse(parser, NULL, (TSInput){ feed, feed_parser, TSInputEncodingUTF8 });
}

static bool has_error(const TSTree *tree)
{
	return ts_node_has_error(ts_tree_root_node(tree));
}

static void try_respelt(TSParser *parser, struct feed *feed, struct source_file *file)
{
	auto_free char *text = strdup(file->text);

	for (enum respelling respelling = RESPELLING_SAFE;
	     text && respelling < RESPELLING_COUNT && has_error(file->tree); respelling++) {
		if (!respell(text, file->language, respelling, file->tree))
			continue;

		TSTree *tree = parse(parser, feed, text);
		if (!tree)
			return;

		const bool is_better = respelling == RESPELLING_SAFE || !has_error(tree);

		ts_tree_delete(is_better ? file->tree : tree);
		if (is_better)
			file->tree = tree;
	}
}

static int grow_tree(struct source_file *file, struct error *error)
{
	const struct language_info *language = &languages[file->language];
	const int64_t budget_ns = PARSE_BASE_CPU_NS + (int64_t)file->length * PARSE_CPU_NS_PER_BYTE;
	struct feed feed = { .length = file->length,
			     .deadline_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + budget_ns };
	scoped(ts_parser_delete_scoped) TSParser *parser = ts_parser_new();
	if (!ts_parser_set_language(parser, language->grammar()))
		return error_set(error, -ENOTSUP, "tree-sitter cannot use the %s grammar",
				 language->name);

	ts_parser_set_cancellation_flag(parser, &feed.is_late);
	file->tree = parse(parser, &feed, file->text);
	if (!file->tree)
		return error_set(error, -ETIMEDOUT, "parsing it as %s takes too long",
				 language->name);
	if (has_error(file->tree))
		try_respelt(parser, &feed, file);
	return 0;
}

int source_parse(struct source_file *file, struct error *error)
{
	if (!languages[file->language].grammar)
		return 0;

	arena_enter(&file->arena);
	const int r = grow_tree(file, error);
	arena_leave();
	return r;
}

void source_close(struct source_file *file)
{
	file->tree = NULL;
	arena_clear(&file->arena);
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
