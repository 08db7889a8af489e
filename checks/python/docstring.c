#include "checks/python/docstring.h"

#include <ctype.h>
#include <strings.h>

#include "checks/python/mentions.h"
#include "checks/python/outline.h"

#define TAB_COLUMNS 8
#define NO_SECTION SECTION_COUNT

static const struct {
	const char *text;
	enum section section;
} headings[] = {
	{ "Args", SECTION_ARGS },
	{ "Arguments", SECTION_ARGS },
	{ "Parameters", SECTION_ARGS },
	{ "Keyword Args", SECTION_ARGS },
	{ "Keyword Arguments", SECTION_ARGS },
	{ "Other Args", SECTION_ARGS },
	{ "Other Arguments", SECTION_ARGS },
	{ "Other Parameters", SECTION_ARGS },
	{ "Returns", SECTION_RETURNS },
	{ "Return", SECTION_RETURNS },
	{ "Yields", SECTION_YIELDS },
	{ "Yield", SECTION_YIELDS },
	{ "Raises", SECTION_RAISES },
	{ "Example", NO_SECTION },
	{ "Examples", NO_SECTION },
	{ "Note", NO_SECTION },
	{ "Notes", NO_SECTION },
};

struct line {
	struct slice text; /* trimmed */
	size_t indent;
};

struct reader {
	struct docstring *docstring;
	enum section section;
	size_t heading_indent;
	size_t entry_indent; /* SIZE_MAX before the section's first line */
};

struct docstring_entry *docstring_entry(const struct docstring *docstring, enum section section,
					struct slice name)
{
	return path_map_get(&docstring->entries[section], slice_key(name).text);
}

struct docstring_entry *docstring_add(struct docstring *docstring, enum section section,
				      struct slice name)
{
	return path_map_put(&docstring->entries[section], slice_key(name).text,
			    sizeof(struct docstring_entry));
}

static struct slice trim(const char *start, const char *end)
{
	while (start < end && isspace((unsigned char)*start))
		start++;
	while (end > start && isspace((unsigned char)end[-1]))
		end--;
	return (struct slice){ start, end - start };
}

/* What lies between the first quotes and the last. */
static struct slice content_of(const struct source_file *file, TSNode string)
{
	const struct slice text = node_text(file, string);
	const char *quote = text.start + strspn(text.start, "rRuU");
	const size_t quotes = quote[1] == quote[0] && quote[2] == quote[0] ? 3 : 1;

	return trim(quote + quotes, MAX(quote + quotes, text.start + text.length - quotes));
}

TSNode docstring_find(const struct source_file *file, TSNode definition)
{
	const TSNode statement = node_first(node_field(definition, "body"));
	const TSNode string = outline_unwrap(node_first(statement));
	const char *text = node_text(file, string).start;

	if (!node_is(statement, "expression_statement") ||
	    !(node_is(string, "string") || node_is(string, "concatenated_string")))
		return (TSNode){ 0 };
	/* Neither bytes nor an f-string is a docstring. */
	if (!strchr("\"'", text[strspn(text, "rRuU")]) || content_of(file, string).length == 0)
		return (TSNode){ 0 };
	return string;
}

static bool begins_with_word(struct slice text, const char *word)
{
	const size_t length = strlen(word);

	return text.length >= length && strncasecmp(text.start, word, length) == 0 &&
	       !isalpha((unsigned char)text.start[length]);
}

/* Where the names of an entry end: `a, b (int): text`. NULL if LINE is no entry. */
static const char *end_of_names(struct slice line, enum section section)
{
	const char *end = line.start + line.length;
	const char *at = line.start;

	for (;;) {
		while (at < end && strchr("*\\`.~", *at))
			at++;
		at = MIN(word_end(at), end);
		if (at < end && *at == '.' && section == SECTION_RAISES)
			continue;
		while (at < end && strchr("` \t", *at))
			at++;
		if (at == end || *at == ':' || *at == '(')
			return at < end || section == SECTION_RAISES ? at : NULL;
		if (*at != ',' && *at != '|')
			return NULL;
		at++;
		at += strspn(at, " ");
	}
}

static int read_entry(struct reader *reader, struct line line)
{
	const char *end = end_of_names(line.text, reader->section);

	if (reader->section == SECTION_RETURNS || reader->section == SECTION_YIELDS)
		return 0;
	for (const char *at = line.text.start; end && at < end; at++) {
		const struct slice name = { at, word_end(at) - at };

		at += name.length;
		if (name.length == 0 || *at == '.')
			continue;

		struct docstring_entry *entry =
			docstring_add(reader->docstring, reader->section, name);
		if (!entry)
			return -ENOMEM;
		entry->may_be_prose = line.indent <= reader->heading_indent;
	}
	return 0;
}

static int read_section_line(struct reader *reader, struct line line)
{
	if (reader->entry_indent == SIZE_MAX) {
		reader->entry_indent = line.indent;
		if (reader->section == SECTION_RETURNS)
			reader->docstring->returns_none = begins_with_word(line.text, "None") ||
							  begins_with_word(line.text, "Nothing");
	}
	if (line.indent <= reader->heading_indent && line.indent < reader->entry_indent)
		reader->section = NO_SECTION;
	return reader->section != NO_SECTION && line.indent <= reader->entry_indent
		       ? read_entry(reader, line)
		       : 0;
}

/* Takes the heading off LINE, if it begins with one. */
static void read_heading(struct reader *reader, struct line *line)
{
	/* An entry may be called args. */
	if (reader->section != NO_SECTION && line->indent > reader->heading_indent &&
	    (reader->entry_indent == SIZE_MAX || line->indent >= reader->entry_indent))
		return;

	for (size_t i = 0; i < COUNT_OF(headings); i++) {
		const size_t length = strlen(headings[i].text);

		if (line->text.length <= length || line->text.start[length] != ':' ||
		    !begins_with_word(line->text, headings[i].text))
			continue;

		const struct slice rest =
			trim(line->text.start + length + 1, line->text.start + line->text.length);

		if (rest.length > 0 && islower((unsigned char)*line->text.start))
			return;
		*reader = (struct reader){ reader->docstring, headings[i].section, line->indent,
					   SIZE_MAX };
		if (reader->section != NO_SECTION)
			reader->docstring->has[reader->section] = true;
		line->indent += rest.start - line->text.start;
		line->text = rest;
		return;
	}
}

static size_t indent_at(const char *at)
{
	size_t indent = 0;

	for (; *at == ' ' || *at == '\t'; at++)
		indent += *at == '\t' ? TAB_COLUMNS - indent % TAB_COLUMNS : 1;
	return indent;
}

int docstring_read(const struct source_file *file, TSNode string, struct docstring *ret_docstring)
{
	const struct slice content = content_of(file, string);
	const char *end = content.start + content.length;
	struct reader reader = { .docstring = ret_docstring, .section = NO_SECTION };
	const char *at = content.start;
	int r = 0;

	*ret_docstring = (struct docstring){ 0 };
	ret_docstring->summary_tells[SECTION_RETURNS] =
		begins_with_word(content, "Return") || begins_with_word(content, "Returns");
	ret_docstring->summary_tells[SECTION_YIELDS] =
		begins_with_word(content, "Yield") || begins_with_word(content, "Yields");

	const char *line_start =
		file->text + source_line(file, source_line_number(file, at - file->text)).start;

	for (; r == 0 && at < end; line_start = ++at) {
		const char *line_end = memchr(at, '\n', end - at) ?: end;
		struct line line = { trim(at, line_end), indent_at(line_start) };

		read_heading(&reader, &line);
		if (line.text.length > 0 && reader.section != NO_SECTION)
			r = read_section_line(&reader, line);
		at = line_end;
	}
	return r;
}

void docstring_clear(struct docstring *docstring)
{
	for (enum section section = 0; section < SECTION_COUNT; section++)
		path_map_clear(&docstring->entries[section]);
}
