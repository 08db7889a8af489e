/*
 * JSON with comments and trailing commas. Both are blanked in a copy, which cJSON can then read and
 * in which every offset is that of the original.
 */
#include "cli/init/format.h"
#include "shared/text/text.h"

#define BLANKS " \t\r\n\f\v"
#define LINE_ENDS "\r\n"
#define DEFAULT_INDENT "  "

struct source {
	const char *text;
	char *bare;  /* without comments */
	char *plain; /* nor trailing commas */
	size_t length;
};

/* Offsets within an object. The members' are 0 where there is no such member. */
struct object {
	size_t open;
	size_t close;
	size_t last_key;
	size_t last_value_end;
	size_t wanted_value;
};

struct span {
	const char *text;
	int length;
};

/* Where LINE_END is empty, everything goes on one line. */
struct pen {
	FILE *out;
	const char *line_end;
	struct span margin;
	struct span step;
};

static char *skip_string(char *at)
{
	for (at++; *at && *at != '"'; at++)
		at += *at == '\\' && at[1];
	return at + (*at != '\0');
}

/* 0 if none starts here. One that is never closed is left for the parser to refuse. */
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

static size_t skip(const struct source *source, size_t at, const char *characters)
{
	return at + strspn(source->plain + at, characters);
}

/* Moves AT past the value. */
static cJSON *parse_value(const struct source *source, size_t *at)
{
	const char *end = source->plain + *at;
	cJSON *value = cJSON_ParseWithLengthOpts(end, source->length - *at, &end, false);

	*at = (size_t)(end - source->plain);
	return value;
}

/* Of two members with one name the last counts, as it does for the clients. */
static int scan_object(const struct source *source, size_t open, const char *wanted,
		       struct object *ret_object)
{
	size_t at = skip(source, open + 1, BLANKS);

	if (source->plain[open] != '{')
		return -EINVAL;

	for (*ret_object = (struct object){ .open = open }; source->plain[at] != '}';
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

static struct span margin_at(const struct source *source, size_t at)
{
	const char *line = source->text + at;

	while (line > source->text && !strchr(LINE_ENDS, line[-1]))
		line--;
	return (struct span){ line, (int)strspn(line, " \t") };
}

static bool spans_lines(const struct source *source, size_t from, size_t to)
{
	return strcspn(source->text + from, LINE_ENDS) < to - from;
}

static void start_line(const struct pen *pen, int depth)
{
	if (!*pen->line_end) {
		fputc(' ', pen->out);
		return;
	}
	fprintf(pen->out, "%s%.*s", pen->line_end, pen->margin.length, pen->margin.text);
	while (depth-- > 0)
		fprintf(pen->out, "%.*s", pen->step.length, pen->step.text);
}

static void put_server(const struct pen *pen, int depth, const cJSON *server)
{
	const cJSON *member;

	start_line(pen, depth);
	fputs("\"" SERVER_NAME "\": {", pen->out);
	cJSON_ArrayForEach(member, server) {
		start_line(pen, depth + 1);
		fprintf(pen->out, "\"%s\": ", member->string);
		format_put_value(pen->out, member);
		fputs(member->next ? "," : "", pen->out);
	}
	start_line(pen, depth);
	fputc('}', pen->out);
}

static void put_section(const struct pen *pen, int depth, const struct addition *addition)
{
	start_line(pen, depth);
	fprintf(pen->out, "\"%s\": {", addition->section);
	put_server(pen, depth + 1, addition->server);
	start_line(pen, depth);
	fputc('}', pen->out);
}

/* After the object's last member and last comment, at the end of their line. */
static size_t find_gap(const struct source *source, const struct object *object)
{
	size_t at = object->close;

	while (strchr(BLANKS, source->text[at - 1]))
		at--;
	return spans_lines(source, at, object->close) ? at + strcspn(source->text + at, LINE_ENDS)
						      : at;
}

/* OBJECT is the section of servers, or the ROOT of a file that has none. */
static void insert(const struct source *source, const struct addition *addition,
		   const struct object *root, const struct object *object, FILE *out)
{
	const size_t gap = find_gap(source, object);
	const size_t comma = object->last_value_end ?: gap;
	const bool has_comma = source->bare[comma + strspn(source->bare + comma, BLANKS)] == ',';
	const bool follows_a_line =
		object->last_key && spans_lines(source, object->open, object->last_key);
	const bool is_one_line = root->last_key && !spans_lines(source, root->open, root->close);
	const struct span step = margin_at(source, root->last_key);
	const struct pen pen = {
		.out = out,
		.line_end = is_one_line ? "" : addition->line_end,
		.margin = margin_at(source, follows_a_line ? object->last_key : object->open),
		.step = step.length ? step : (struct span){ DEFAULT_INDENT, 2 },
	};

	fwrite(source->text, 1, comma, out);
	fputs(object->last_key && !has_comma ? "," : "", out);
	fwrite(source->text + comma, 1, gap - comma, out);
	if (object == root)
		put_section(&pen, !follows_a_line, addition);
	else
		put_server(&pen, !follows_a_line, addition->server);
	fputs(has_comma ? "," : "", out);
	if (!is_one_line && !spans_lines(source, gap, object->close))
		start_line(&pen, 0);
	fputs(source->text + gap, out);
}

static int add_to_document(const struct source *source, const struct addition *addition, FILE *out,
			   cJSON **ret_present, struct error *error)
{
	struct object root;
	struct object section = { 0 };

	int r = scan_object(source, skip(source, 0, BLANKS), addition->section, &root);
	if (r == -EINVAL)
		return error_set(error, r, "it is not a JSON object");
	if (r == 0 && root.wanted_value)
		r = scan_object(source, root.wanted_value, SERVER_NAME, &section);
	if (r == -EINVAL)
		return error_set(error, r, "its \"%s\" is not an object", addition->section);
	if (r == 0 && section.wanted_value)
		r = (*ret_present = parse_value(source, &section.wanted_value)) ? 0 : -ENOMEM;
	else if (r == 0)
		insert(source, addition, &root, root.wanted_value ? &section : &root, out);
	return r < 0 ? error_wrap(error, r, "cannot parse it") : 0;
}

/* A file that is empty, or holds only comments, gets its object after them. */
static void add_document(const struct addition *addition, FILE *out)
{
	const struct pen pen = { out, addition->line_end, { "", 0 }, { DEFAULT_INDENT, 2 } };
	const bool ends_line = !*addition->text || text_ends_with(addition->text, "\n");

	fprintf(out, "%s%s{", addition->text, ends_line ? "" : addition->line_end);
	put_section(&pen, 1, addition);
	fprintf(out, "%s}%s", addition->line_end, addition->line_end);
}

int jsonc_add_server(const struct addition *addition, FILE *out, cJSON **ret_present,
		     struct error *error)
{
	auto_free char *bare = strdup(addition->text);
	auto_free char *plain = strdup(addition->text);
	auto_json cJSON *document = NULL;

	if (!bare || !plain)
		return error_wrap(error, -ENOMEM, "cannot parse it");

	const struct source source = { addition->text, bare, plain, strlen(bare) };

	blank_comments(bare);
	blank_trailing_commas(memcpy(plain, bare, source.length));
	if (skip(&source, 0, BLANKS) == source.length) {
		add_document(addition, out);
		return 0;
	}

	const int r = json_parse(plain, source.length, &document, error);
	if (r == 0)
		return add_to_document(&source, addition, out, ret_present, error);

	/* The advice would be to look for comments and commas, which are fine here. */
	*strchrnul(error->message, ';') = '\0';
	return r;
}
