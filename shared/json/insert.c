/*
 * Inserting into JSON with comments and trailing commas. Both are blanked in a copy, which cJSON
 * can then read and in which every offset is that of the original.
 */
#include "shared/json/insert.h"

#include <ctype.h>

#include "shared/json/span.h"
#include "shared/text/text.h"

/* Not cJSON's printer, which leaves DEL as it is; TOML forbids that. */
static void put_string(FILE *out, const char *text)
{
	fputc('"', out);
	for (; *text; text++) {
		if (iscntrl((unsigned char)*text))
			fprintf(out, "\\u%04x", *text);
		else
			fprintf(out, *text == '"' || *text == '\\' ? "\\%c" : "%c", *text);
	}
	fputc('"', out);
}

void insert_put_value(FILE *out, const cJSON *value)
{
	const cJSON *item;

	if (cJSON_IsString(value))
		return put_string(out, value->valuestring);

	fputc('[', out);
	cJSON_ArrayForEach(item, value) {
		put_string(out, item->valuestring);
		fputs(item->next ? ", " : "", out);
	}
	fputc(']', out);
}

#define BLANKS " \t\r\n\f\v"
#define LINE_ENDS "\r\n"
#define DEFAULT_INDENT "  "

struct jsonc_source {
	const char *text;
	char *bare;  /* without comments */
	char *plain; /* nor trailing commas */
	size_t length;
};

/* Offsets within an object. The members' are 0 where there is no such member. */
struct jsonc_object {
	size_t open;
	size_t close;
	size_t last_key;
	size_t last_value_end;
	size_t wanted_value;
};

struct jsonc_indent {
	const char *text;
	int length;
};

/* Where LINE_END is empty, everything goes on one line. */
struct jsonc_writer {
	FILE *out;
	const char *line_end;
	struct jsonc_indent margin;
	struct jsonc_indent step;
};

static char *skip_string(char *at)
{
	return at + (json_span_after_string(at) - at);
}

/*
 * The length of the comment at AT, or 0. One that is never closed is left for the parser to refuse.
 */
static size_t comment_length(const char *at)
{
	if (text_after(at, "//"))
		return strcspn(at, LINE_ENDS);
	if (!text_after(at, "/*"))
		return 0;

	const char *end = strstr(at + 2, "*/");

	return end ? (size_t)(end + 2 - at) : 0;
}

static void blank_comments(char *at)
{
	while (*(at += strcspn(at, "\"/"))) {
		if (*at == '"') {
			at = skip_string(at);
			continue;
		}

		const char *end = at + comment_length(at);
		if (end == at)
			return;
		for (; at < end; at++)
			*at = *at == '\n' ? '\n' : ' ';
	}
}

static void blank_trailing_commas(char *at)
{
	for (char previous = '['; *(at += strspn(at, BLANKS));) {
		const char next = at[1 + strspn(at + 1, BLANKS)];

		if (*at == ',' && (next == '}' || next == ']') && !strchr("[{,", previous))
			*at = ' ';
		previous = *at;
		at = *at == '"' ? skip_string(at) : at + 1;
	}
}

static size_t skip(const struct jsonc_source *source, size_t at, const char *characters)
{
	return at + strspn(source->plain + at, characters);
}

/* Moves AT past the value. */
static cJSON *parse_value(const struct jsonc_source *source, size_t *at)
{
	const char *end = source->plain + *at;
	cJSON *value = cJSON_ParseWithLengthOpts(end, source->length - *at, &end, false);

	*at = (size_t)(end - source->plain);
	return value;
}

/* Of two members with one name the last counts, as it does for most parsers. */
static int scan_object(const struct jsonc_source *source, size_t open, const char *wanted,
		       struct jsonc_object *ret_object)
{
	size_t at = skip(source, open + 1, BLANKS);

	if (source->plain[open] != '{')
		return -EINVAL;

	for (*ret_object = (struct jsonc_object){ .open = open }; source->plain[at] != '}';
	     at = skip(source, at, BLANKS ",")) {
		ret_object->last_key = at;

		auto_json cJSON *key = parse_value(source, &at);
		const size_t start = at = skip(source, at, BLANKS ":");
		auto_json cJSON *value = parse_value(source, &at);

		if (!cJSON_IsString(key) || !value)
			return -EBADMSG; /* cJSON lets any control character pass for a space */
		if (text_equal(key->valuestring, wanted))
			ret_object->wanted_value = start;
		ret_object->last_value_end = at;
	}
	ret_object->close = at;
	return 0;
}

static struct jsonc_indent margin_at(const struct jsonc_source *source, size_t at)
{
	const char *line = source->text + at;

	while (line > source->text && !strchr(LINE_ENDS, line[-1]))
		line--;
	return (struct jsonc_indent){ line, (int)strspn(line, " \t") };
}

static bool spans_lines(const struct jsonc_source *source, size_t from, size_t to)
{
	return strcspn(source->text + from, LINE_ENDS) < to - from;
}

static void start_line(const struct jsonc_writer *writer, int depth)
{
	if (!*writer->line_end) {
		fputc(' ', writer->out);
		return;
	}
	fprintf(writer->out, "%s%.*s", writer->line_end, writer->margin.length,
		writer->margin.text);
	while (depth-- > 0)
		fprintf(writer->out, "%.*s", writer->step.length, writer->step.text);
}

static void put_entry(const struct jsonc_writer *writer, int depth,
		      const struct insertion *insertion)
{
	const cJSON *member;

	start_line(writer, depth);
	fprintf(writer->out, "\"%s\": {", insertion->name);
	cJSON_ArrayForEach(member, insertion->entry) {
		start_line(writer, depth + 1);
		fprintf(writer->out, "\"%s\": ", member->string);
		insert_put_value(writer->out, member);
		fputs(member->next ? "," : "", writer->out);
	}
	start_line(writer, depth);
	fputc('}', writer->out);
}

static void put_section(const struct jsonc_writer *writer, int depth,
			const struct insertion *insertion)
{
	start_line(writer, depth);
	fprintf(writer->out, "\"%s\": {", insertion->section);
	put_entry(writer, depth + 1, insertion);
	start_line(writer, depth);
	fputc('}', writer->out);
}

/* Where to insert: after the object's last member and last comment, at the end of their line. */
static size_t find_gap(const struct jsonc_source *source, const struct jsonc_object *object)
{
	size_t at = object->close;

	while (strchr(BLANKS, source->text[at - 1]))
		at--;
	return spans_lines(source, at, object->close) ? at + strcspn(source->text + at, LINE_ENDS)
						      : at;
}

/* OBJECT is the section, or the ROOT of a file that has none. */
static void insert(const struct jsonc_source *source, const struct insertion *insertion,
		   const struct jsonc_object *root, const struct jsonc_object *object, FILE *out)
{
	const size_t gap = find_gap(source, object);
	const size_t comma = object->last_value_end ?: gap;
	const bool has_comma = source->bare[comma + strspn(source->bare + comma, BLANKS)] == ',';
	const bool follows_a_line =
		object->last_key && spans_lines(source, object->open, object->last_key);
	const bool is_one_line = root->last_key && !spans_lines(source, root->open, root->close);
	const struct jsonc_indent step = margin_at(source, root->last_key);
	const struct jsonc_writer writer = {
		.out = out,
		.line_end = is_one_line ? "" : insertion->line_end,
		.margin = margin_at(source, follows_a_line ? object->last_key : object->open),
		.step = step.length ? step : (struct jsonc_indent){ DEFAULT_INDENT, 2 },
	};

	fwrite(source->text, 1, comma, out);
	fputs(object->last_key && !has_comma ? "," : "", out);
	fwrite(source->text + comma, 1, gap - comma, out);
	if (object == root)
		put_section(&writer, !follows_a_line, insertion);
	else
		put_entry(&writer, !follows_a_line, insertion);
	fputs(has_comma ? "," : "", out);
	if (!is_one_line && !spans_lines(source, gap, object->close))
		start_line(&writer, 0);
	fputs(source->text + gap, out);
}

static int add_to_document(const struct jsonc_source *source, const struct insertion *insertion,
			   FILE *out, cJSON **ret_present, struct error *error)
{
	struct jsonc_object root;
	struct jsonc_object section = { 0 };

	int r = scan_object(source, skip(source, 0, BLANKS), insertion->section, &root);
	if (r == -EINVAL)
		return error_set(error, r, "it is not a JSON object");
	if (r == 0 && root.wanted_value)
		r = scan_object(source, root.wanted_value, insertion->name, &section);
	if (r == -EINVAL)
		return error_set(error, r, "its \"%s\" is not an object", insertion->section);
	if (r == 0 && section.wanted_value)
		r = (*ret_present = parse_value(source, &section.wanted_value)) ? 0 : -ENOMEM;
	else if (r == 0)
		insert(source, insertion, &root, root.wanted_value ? &section : &root, out);
	return r < 0 ? error_wrap(error, r, "cannot parse it") : 0;
}

/* A file that is empty, or holds only comments, gets its object after them. */
static void add_document(const struct insertion *insertion, FILE *out)
{
	const struct jsonc_writer writer = {
		out, insertion->line_end, { "", 0 }, { DEFAULT_INDENT, 2 }
	};
	const bool ends_line = !*insertion->text || text_ends_with(insertion->text, "\n");

	fprintf(out, "%s%s{", insertion->text, ends_line ? "" : insertion->line_end);
	put_section(&writer, 1, insertion);
	fprintf(out, "%s}%s", insertion->line_end, insertion->line_end);
}

int insert_into_jsonc(const struct insertion *insertion, FILE *out, cJSON **ret_present,
		      struct error *error)
{
	auto_free char *bare = strdup(insertion->text);
	auto_free char *plain = strdup(insertion->text);
	auto_json cJSON *document = NULL;

	if (!bare || !plain)
		return error_wrap(error, -ENOMEM, "cannot parse it");

	const struct jsonc_source source = { insertion->text, bare, plain, strlen(bare) };

	blank_comments(bare);
	blank_trailing_commas(memcpy(plain, bare, source.length));
	if (skip(&source, 0, BLANKS) == source.length) {
		add_document(insertion, out);
		return 0;
	}

	const int r = json_parse(plain, source.length, &document, error);
	if (r == 0)
		return add_to_document(&source, insertion, out, ret_present, error);

	/* The advice would be to look for comments and commas, which are fine here. */
	*strchrnul(error->message, ';') = '\0';
	return r;
}
