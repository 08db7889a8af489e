/*
 * Inserting into TOML. A table can be appended to any file, unless the file has defined it already
 * or has closed its parent. So this reads just enough to know every statement's full key, and where
 * its value ends.
 */
#include <ctype.h>

#include "shared/json/insert.h"
#include "shared/text/text.h"

#define MAX_DEPTH 100
#define KEPT_KEY_PARTS 3

/* The first parts of a dotted key, cut to fit: those that matter here are short. */
struct toml_key {
	char parts[KEPT_KEY_PARTS][32];
	size_t count;
};

struct toml_scanner {
	const char *at;
	const char *section;
	const char *name;
	struct toml_key table;
	bool section_is_closed;
	bool has_entry;
	cJSON *members; /* of that entry, as far as their values are also JSON */
};

static bool take(struct toml_scanner *scanner, const char *word)
{
	const char *after = text_after(scanner->at, word);

	scanner->at = after ?: scanner->at;
	return after;
}

static void skip_spaces(struct toml_scanner *scanner)
{
	scanner->at += strspn(scanner->at, " \t");
}

static bool take_line_end(struct toml_scanner *scanner)
{
	skip_spaces(scanner);
	if (*scanner->at == '#')
		scanner->at += strcspn(scanner->at, "\r\n");
	return take(scanner, "\n") || take(scanner, "\r\n");
}

static void skip_blank_lines(struct toml_scanner *scanner)
{
	while (take_line_end(scanner))
		continue;
}

static bool take_string(struct toml_scanner *scanner)
{
	const char quote[] = { *scanner->at, '\0' };
	const char triple[] = { *quote, *quote, *quote, '\0' };
	const bool is_long = take(scanner, triple);

	for (scanner->at += !is_long; !take(scanner, is_long ? triple : quote); scanner->at++) {
		if (*quote == '"' && *scanner->at == '\\')
			scanner->at++;
		if (!*scanner->at || (*scanner->at == '\n' && !is_long))
			return false;
	}
	/* A long string may end with quotes of its own. */
	if (is_long && take(scanner, quote))
		take(scanner, quote);
	return true;
}

static bool take_run(struct toml_scanner *scanner, const char *punctuation)
{
	const char *start = scanner->at;

	while (*scanner->at &&
	       (isalnum((unsigned char)*scanner->at) || strchr(punctuation, *scanner->at)))
		scanner->at++;
	return scanner->at > start;
}

static bool is_quote(char character)
{
	return character == '"' || character == '\'';
}

static void add_part(struct toml_key *key, const char *start, size_t length)
{
	auto_json cJSON *decoded = *start == '"' ? cJSON_ParseWithLength(start, length) : NULL;
	const int quotes = is_quote(*start);

	if (key->count < KEPT_KEY_PARTS && decoded)
		text_copy(key->parts[key->count], sizeof(*key->parts), decoded->valuestring);
	else if (key->count < KEPT_KEY_PARTS)
		snprintf(key->parts[key->count], sizeof(*key->parts), "%.*s",
			 (int)length - 2 * quotes, start + quotes);
	key->count++;
}

/* Appends to KEY. */
static bool take_key(struct toml_scanner *scanner, struct toml_key *key)
{
	do {
		skip_spaces(scanner);

		const char *start = scanner->at;

		if (!(is_quote(*start) ? take_string(scanner) : take_run(scanner, "_-")))
			return false;
		add_part(key, start, (size_t)(scanner->at - start));
		skip_spaces(scanner);
	} while (take(scanner, "."));
	return true;
}

/* A number, a truth value, or a date, whose time may follow a space. */
static bool take_scalar(struct toml_scanner *scanner)
{
	if (take(scanner, "+") || take(scanner, "-"))
		return take_run(scanner, "_+-.");
	if (isdigit((unsigned char)*scanner->at))
		return take_run(scanner, "_+-.: ");
	return take(scanner, "true") || take(scanner, "false") || take(scanner, "inf") ||
	       take(scanner, "nan");
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it */
static bool take_value(struct toml_scanner *scanner, int depth)
{
	skip_spaces(scanner);
	if (is_quote(*scanner->at))
		return take_string(scanner);

	const bool is_table = take(scanner, "{");
	const char *close = is_table ? "}" : "]";

	if (!is_table && !take(scanner, "["))
		return take_scalar(scanner);

	do {
		skip_blank_lines(scanner);
		if (take(scanner, close))
			return true;
		if (is_table && !(take_key(scanner, &(struct toml_key){ 0 }) && take(scanner, "=")))
			return false;
		if (depth == MAX_DEPTH || !take_value(scanner, depth + 1))
			return false;
		skip_blank_lines(scanner);
	} while (take(scanner, ","));
	return take(scanner, close);
}

/* A key that is given a value, or made a list of tables, IS_CLOSED to later tables. */
static bool note_key(struct toml_scanner *scanner, const struct toml_key *key, bool is_closed)
{
	const bool in_section = text_equal(key->parts[0], scanner->section);
	const bool in_entry = in_section && text_equal(key->parts[1], scanner->name);

	scanner->section_is_closed |= in_section && key->count == 1 && is_closed;
	scanner->has_entry |= in_entry;
	return in_entry;
}

static bool take_header(struct toml_scanner *scanner)
{
	const bool is_list = take(scanner, "[");

	scanner->table = (struct toml_key){ 0 };
	if (!take_key(scanner, &scanner->table) || !take(scanner, is_list ? "]]" : "]"))
		return false;
	note_key(scanner, &scanner->table, is_list);
	return true;
}

static bool take_assignment(struct toml_scanner *scanner)
{
	struct toml_key key = scanner->table;

	if (!take_key(scanner, &key) || !take(scanner, "="))
		return false;

	const char *value = scanner->at;

	if (!take_value(scanner, 0))
		return false;
	if (note_key(scanner, &key, true) && key.count == KEPT_KEY_PARTS)
		cJSON_AddItemToObject(scanner->members, key.parts[2],
				      cJSON_ParseWithLength(value, (size_t)(scanner->at - value)));
	return true;
}

static bool take_document(struct toml_scanner *scanner)
{
	for (skip_blank_lines(scanner); *scanner->at; skip_blank_lines(scanner)) {
		if (!(take(scanner, "[") ? take_header(scanner) : take_assignment(scanner)))
			return false;
		if (!take_line_end(scanner) && *scanner->at)
			return false;
	}
	return true;
}

static size_t line_number(const char *text, const char *at)
{
	size_t line = 1;

	for (; text < at; text++)
		line += *text == '\n';
	return line;
}

static void append_table(const struct insertion *insertion, FILE *out)
{
	const char *line_end = insertion->line_end;
	const cJSON *member;

	if (*insertion->text)
		fprintf(out, "%s%s%s", insertion->text,
			text_ends_with(insertion->text, "\n") ? "" : line_end, line_end);
	fprintf(out, "[%s.%s]%s", insertion->section, insertion->name, line_end);
	cJSON_ArrayForEach(member, insertion->entry) {
		fprintf(out, "%s = ", member->string);
		insert_put_value(out, member);
		fputs(line_end, out);
	}
}

int insert_into_toml(const struct insertion *insertion, FILE *out, cJSON **ret_present,
		     struct error *error)
{
	auto_json cJSON *members = cJSON_CreateObject();
	struct toml_scanner scanner = { insertion->text, insertion->section, insertion->name,
					.members = members };

	if (!members)
		return error_wrap(error, -ENOMEM, "cannot parse it");
	if (!take_document(&scanner))
		return error_set(error, -EINVAL, "line %zu is not TOML",
				 line_number(insertion->text, scanner.at));
	if (scanner.section_is_closed)
		return error_set(error, -EINVAL,
				 "its %s is written in a form that takes no more tables",
				 insertion->section);

	if (scanner.has_entry)
		*ret_present = take_ptr(&members);
	else
		append_table(insertion, out);
	return 0;
}
