/* Collects the matching lines of a file, with their context. */
#include "mcp/tools/files/search/grep.h"

#include <unistr.h>

#define EXCERPT_BYTES 300
#define LEAD_BYTES 100 /* before the match, in a line that is cut */
#define ELLIPSIS "…"
#define BYTES_PER_ROW 24

struct grep_line {
	const char *start;
	const char *end; /* before its line break */
	const char *next;
};

struct grep_cursor {
	struct grep *grep;
	struct block block;

	/* Lines are counted only when one is to be given. */
	const char *counted;
	int64_t number; /* of the line at COUNTED */

	int64_t last_given; /* match or context */
	cJSON *match;	    /* the latest */
	int after_left;
};

static struct grep_line line_at(const char *start, const char *limit)
{
	const char *newline = memchr(start, '\n', (size_t)(limit - start));

	if (!newline)
		return (struct grep_line){ start, limit, limit };
	return (struct grep_line){ start, newline - (newline > start && newline[-1] == '\r'),
				   newline + 1 };
}

static const char *start_of_line(const char *floor, const char *within)
{
	const char *newline = memrchr(floor, '\n', (size_t)(within - floor));

	return newline ? newline + 1 : floor;
}

static const char *lines_back(const char *floor, const char *start, int64_t count)
{
	for (; count > 0 && start > floor; count--)
		start = start_of_line(floor, start - 1);
	return start;
}

static int64_t number_of(struct grep_cursor *cursor, const char *start)
{
	for (const char *at = cursor->counted; (at = memchr(at, '\n', (size_t)(start - at))); at++)
		cursor->number++;
	cursor->counted = start;
	return cursor->number;
}

/* The part of the line around FOCUS, as valid UTF-8. */
static cJSON *excerpt(struct grep *grep, struct grep_line line, size_t focus)
{
	const size_t length = (size_t)(line.end - line.start);
	const size_t skipped =
		length > EXCERPT_BYTES && focus > LEAD_BYTES ? focus - LEAD_BYTES : 0;
	const uint8_t *at = (const uint8_t *)line.start + skipped;
	const uint8_t *end = (const uint8_t *)line.end;
	const uint8_t *stop = at + MIN(length - skipped, EXCERPT_BYTES);
	char text[3 * (EXCERPT_BYTES + sizeof(ELLIPSIS))];
	char *out = stpcpy(text, skipped ? ELLIPSIS : "");

	while (skipped && at < stop && (*at & 0xc0) == 0x80)
		at++;
	while (at < stop) {
		ucs4_t character;

		at += u8_mbtouc(&character, at, (size_t)(end - at));
		out += u8_uctomb((uint8_t *)out, character, 4);
	}
	out = stpcpy(out, at < end ? ELLIPSIS : "");
	grep->bytes += (size_t)(out - text) + BYTES_PER_ROW;
	return cJSON_CreateString(text);
}

static int add_context(struct grep_cursor *cursor, const char *key, struct grep_line line)
{
	cJSON *lines = cJSON_GetObjectItemCaseSensitive(cursor->match, key);

	if (!lines)
		lines = cJSON_AddArrayToObject(cursor->match, key);

	return lines && cJSON_AddItemToArray(lines, excerpt(cursor->grep, line, 0)) ? 0 : -ENOMEM;
}

/* No line is given twice. */
static int add_before(struct grep_cursor *cursor, const char *start, int64_t number)
{
	const int64_t count = MIN(cursor->grep->context_lines, number - cursor->last_given - 1);

	for (const char *at = lines_back(cursor->block.kept, start, count); at < start;) {
		const struct grep_line line = line_at(at, start);
		const int r = add_context(cursor, "before", line);
		if (r < 0)
			return r;
		at = line.next;
	}
	return 0;
}

static int add_match(struct grep_cursor *cursor, struct grep_line line, size_t offset)
{
	struct grep *grep = cursor->grep;

	cursor->after_left = 0;
	if (grep->count == grep->max_matches || (grep->count && grep->bytes >= grep->max_bytes)) {
		grep->more++;
		return 0;
	}

	const int64_t number = number_of(cursor, line.start);
	if (number <= grep->after_line)
		return 0;

	if (!grep->matches && !(grep->matches = cJSON_CreateArray()))
		return -ENOMEM;
	cursor->match = cJSON_CreateObject();
	if (!cJSON_AddItemToArray(grep->matches, cursor->match) ||
	    !cJSON_AddNumberToObject(cursor->match, "line", (double)number) ||
	    add_before(cursor, line.start, number) < 0 ||
	    !cJSON_AddItemToObjectCS(cursor->match, "text", excerpt(grep, line, offset)))
		return -ENOMEM;

	grep->count++;
	grep->last_line = cursor->last_given = number;
	cursor->after_left = grep->context_lines;
	return 0;
}

static int grep_line(struct grep_cursor *cursor, struct grep_line line)
{
	size_t offset;

	if (cursor->grep->call->cancelled)
		return -ECANCELED;

	const int r = pattern_match(cursor->grep->pattern, line.start,
				    (size_t)(line.end - line.start), &offset);
	if (r != 0)
		return r < 0 ? r : add_match(cursor, line, offset);
	if (cursor->after_left == 0)
		return 0;

	cursor->after_left--;
	cursor->last_given++;
	return add_context(cursor, "after", line);
}

static int grep_block(struct grep_cursor *cursor)
{
	const struct block *block = &cursor->block;
	int r = cursor->grep->call->cancelled ? -ECANCELED : 0;

	cursor->counted = block->start;
	for (const char *at = block->start; r == 0 && at < block->end;) {
		const char *hit = cursor->after_left > 0
					  ? at
					  : pattern_skip(cursor->grep->pattern, at, block->end);
		if (hit == block->end)
			break;

		const struct grep_line line = line_at(start_of_line(at, hit), block->end);
		r = grep_line(cursor, line);
		at = line.next;
	}
	if (!block->is_last)
		number_of(cursor, block->end);
	return r;
}

int grep_file(struct grep *grep, struct text_reader *reader)
{
	struct grep_cursor cursor = { .grep = grep, .number = 1, .last_given = grep->after_line };
	const struct block *block = &cursor.block;
	size_t keep_bytes = 0;
	int r;

	while ((r = reader_next(reader, keep_bytes, &cursor.block)) > 0 &&
	       (r = grep_block(&cursor)) == 0)
		keep_bytes = (size_t)(block->end -
				      lines_back(block->kept, block->end, grep->context_lines));
	return r;
}
