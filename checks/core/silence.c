#include "checks/core/silence.h"

#include <ctype.h>

#include "checks/core/node.h"

/* How far from a line's end a comment is looked for, which keeps minified code cheap. */
#define MAX_COMMENT_BYTES 1000

#define WORD "noqa"
#define BLANKS " \t"

static const char *const openers[] = { "#", "//", "/*", "--", ";" };

static struct slice next_name(const char **cursor)
{
	const char *start = *cursor + strspn(*cursor, BLANKS ",");

	for (*cursor = start;
	     isalnum((unsigned char)**cursor) || **cursor == '-' || **cursor == '_';)
		++*cursor;
	return (struct slice){ start, *cursor - start };
}

/* Whether the list at NAMES, which ends where names do, has NAME. */
static bool lists(const char *names, struct slice name)
{
	for (struct slice item; (item = next_name(&names)).length > 0;) {
		if (item.length == name.length &&
		    strncasecmp(item.start, name.start, name.length) == 0)
			return true;
	}
	return false;
}

static bool directive_covers(const char *rest, const struct check_rule *rule)
{
	const char *codes = rule->codes ?: "";

	if (isalnum((unsigned char)*rest) || *rest == '_' || *rest == '-')
		return false;
	rest += strspn(rest, BLANKS);
	if (*rest++ != ':')
		return !rule->must_be_named;

	for (struct slice code; (code = next_name(&codes)).length > 0;) {
		if (lists(rest, code))
			return true;
	}
	return lists(rest, slice_of(rule->name));
}

static bool follows_opener(const char *line, const char *at)
{
	while (at > line && strchr(BLANKS, at[-1]))
		at--;
	for (size_t i = 0; i < COUNT_OF(openers); i++) {
		const size_t length = strlen(openers[i]);

		if ((size_t)(at - line) >= length && memcmp(at - length, openers[i], length) == 0)
			return true;
	}
	return false;
}

/* Without a tree, what looks like a comment is taken for one. */
static bool is_in_comment(const struct source_file *file, uint32_t offset)
{
	return !file->tree || node_is(ts_node_descendant_for_byte_range(
					      ts_tree_root_node(file->tree), offset, offset + 1),
				      "comment");
}

static bool line_covers(const struct source_file *file, const struct check_rule *rule,
			uint32_t number)
{
	const struct span line = source_line(file, number);
	const size_t length = strlen(WORD);

	for (uint32_t i = line.end - MIN(line.end - line.start, MAX_COMMENT_BYTES);
	     i + length <= line.end; i++) {
		const char *at = file->text + i;

		if ((*at == 'n' || *at == 'N') && strncasecmp(at, WORD, length) == 0 &&
		    follows_opener(file->text + line.start, at) &&
		    directive_covers(at + length, rule) && is_in_comment(file, i))
			return true;
	}
	return false;
}

bool silence_covers(const struct source_file *file, const struct check_rule *rule, struct span span)
{
	const uint32_t first = source_line_number(file, span.start);
	const uint32_t last = source_line_number(file, span.end);

	return line_covers(file, rule, first) || (last != first && line_covers(file, rule, last));
}

bool silence_is_possible(const struct source_file *file)
{
	return strcasestr(file->text, WORD);
}
