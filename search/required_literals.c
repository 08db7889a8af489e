/*
 * Finds the literals that a regular expression requires. To require too little costs time, and to
 * require too much loses matches. So this parser knows a plain subset of PCRE2's syntax, and gives
 * up on the whole pattern at anything else.
 */
#include "search/required_literals.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <unictype.h>
#include <unistr.h>

#include "shared/base/macros.h"
#include "shared/text/text.h"

#define MAX_DEPTH 16
#define MAX_LITERAL_BYTES 64
#define NAME_CHARACTERS TEXT_ALPHANUMERIC "_"

struct regex_parser {
	const char *at;
	unsigned depth;
	bool lost;
};

enum repeat {
	REPEAT_ONCE,
	REPEAT_AT_LEAST_ONCE,
	REPEAT_MAYBE_NEVER,
};

static void parse_alternatives(struct regex_parser *parser, struct required_literals *ret_literals);

static void give_up(struct regex_parser *parser)
{
	parser->lost = true;
	parser->at = "";
}

static bool accept(struct regex_parser *parser, const char *text)
{
	const char *rest = text_after(parser->at, text);

	parser->at = rest ?: parser->at;
	return rest;
}

static size_t shortest_literal(const char *clause)
{
	size_t shortest = SIZE_MAX;

	for (;; clause++) {
		const size_t length = strcspn(clause, "\n");

		shortest = MIN(shortest, length);
		clause += length;
		if (!*clause)
			return shortest;
	}
}

static void add_clause(struct required_literals *literals, const char *clause)
{
	unsigned place = 0;

	while (place < literals->count &&
	       shortest_literal(literals->clauses[place]) >= shortest_literal(clause))
		place++;
	if (!*clause || place == LITERALS_MAX_CLAUSES)
		return;

	literals->count = MIN(literals->count + 1, LITERALS_MAX_CLAUSES);
	for (unsigned i = literals->count - 1; i > place; i--)
		text_copy(literals->clauses[i], LITERALS_CLAUSE_SIZE, literals->clauses[i - 1]);
	text_copy(literals->clauses[place], LITERALS_CLAUSE_SIZE, clause);
}

/* What one version or another of PCRE2 takes for a count, such as {2,} and { ,3}. */
static size_t count_length(const char *text)
{
	const size_t inside = *text == '{' ? strspn(text + 1, TEXT_DIGITS ", \t") : 0;

	return inside > 0 && text[inside + 1] == '}' ? inside + 2 : 0;
}

static enum repeat parse_repeat(struct regex_parser *parser)
{
	const char *start = parser->at;
	const size_t length = *start && strchr("*+?", *start) ? 1 : count_length(start);

	if (length == 0)
		return REPEAT_ONCE;

	parser->at += length;
	if (!accept(parser, "?"))
		accept(parser, "+");
	return *start == '+' || (*start == '{' && strtol(start + 1, NULL, 10) > 0)
		       ? REPEAT_AT_LEAST_ONCE
		       : REPEAT_MAYBE_NEVER;
}

/* Returns the character that the escape stands for, or 0 if it is no literal. */
static ucs4_t parse_escape(struct regex_parser *parser)
{
	const unsigned char letter = (unsigned char)*parser->at++;

	if (ispunct(letter) || letter == ' ')
		return letter;
	if (letter == 't')
		return '\t';

	if (tolower(letter) == 'p' && *parser->at == '{' && strchr(parser->at, '}'))
		parser->at = strchr(parser->at, '}') + 1;
	else if (!letter || !strchr("dDwWsShHvVRXbBAzZKnrfea", letter))
		give_up(parser);
	return 0;
}

static void skip_class(struct regex_parser *parser)
{
	accept(parser, "^");
	accept(parser, "]");
	while (*parser->at && *parser->at != ']') {
		if (accept(parser, "\\")) {
			parse_escape(parser);
		} else if (accept(parser, "[:")) {
			parser->at += strspn(parser->at, NAME_CHARACTERS "^");
			if (!accept(parser, ":]"))
				give_up(parser);
		} else {
			parser->at++;
		}
	}
	if (!accept(parser, "]"))
		give_up(parser);
}

/* Takes what follows a group's bracket. Returns whether the text must hold what is in the group. */
static bool parse_group_kind(struct regex_parser *parser)
{
	if (!accept(parser, "?") || accept(parser, ">") || accept(parser, "|"))
		return true;
	if (accept(parser, "=") || accept(parser, "!") || accept(parser, "<=") ||
	    accept(parser, "<!"))
		return false;

	const bool is_named = accept(parser, "<") || accept(parser, "P<");
	parser->at += strspn(parser->at, is_named ? NAME_CHARACTERS : "imsU-");
	if (!accept(parser, is_named ? ">" : ":") && *parser->at != ')')
		give_up(parser);
	return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): up to MAX_DEPTH */
static void parse_group(struct regex_parser *parser, struct required_literals *literals)
{
	const bool is_held = parse_group_kind(parser);
	struct required_literals inner;

	if (++parser->depth > MAX_DEPTH)
		give_up(parser);
	parse_alternatives(parser, &inner);
	parser->depth--;
	if (!accept(parser, ")"))
		give_up(parser);

	if (parse_repeat(parser) != REPEAT_MAYBE_NEVER && is_held)
		for (unsigned i = 0; i < inner.count; i++)
			add_clause(literals, inner.clauses[i]);
}

/* Whether a newer Unicode than that of our case tables may give it another case. */
static bool has_unknown_case(ucs4_t character)
{
	static const ucs4_t paired_later[] = { 0x390, 0x3b0, 0x1fd3, 0x1fe3, 0xfb05, 0xfb06 };

	for (size_t i = 0; i < COUNT_OF(paired_later); i++)
		if (character == paired_later[i])
			return true;
	return uc_is_general_category(character, UC_UNASSIGNED);
}

/* Takes anything but a group. Returns its character, or 0 if it is no literal. */
static ucs4_t parse_atom(struct regex_parser *parser)
{
	ucs4_t character;

	if (accept(parser, "\\"))
		return parse_escape(parser);
	if (accept(parser, "[")) {
		skip_class(parser);
		return 0;
	}

	const int length = u8_strmbtouc(&character, (const uint8_t *)parser->at);
	if (length <= 0 || strchr("*+?", *parser->at) || count_length(parser->at)) {
		give_up(parser);
		return 0;
	}

	const bool is_special = strchr(".^$\n", *parser->at);
	parser->at += length;
	return is_special || has_unknown_case(character) ? 0 : character;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void parse_sequence(struct regex_parser *parser, struct required_literals *ret_literals)
{
	uint8_t literal[MAX_LITERAL_BYTES + 5];
	size_t length = 0;

	ret_literals->count = 0;
	for (bool more = true; more;) {
		bool goes_on = false;

		if (!*parser->at || strchr("|)", *parser->at)) {
			more = false;
		} else if (accept(parser, "(")) {
			parse_group(parser, ret_literals);
		} else {
			const ucs4_t character = parse_atom(parser);
			const enum repeat repeat = parse_repeat(parser);

			if (character && repeat != REPEAT_MAYBE_NEVER)
				length += (size_t)u8_uctomb(literal + length, character, 4);
			goes_on = character && repeat == REPEAT_ONCE && length < MAX_LITERAL_BYTES;
		}

		if (!goes_on) {
			literal[length] = '\0';
			add_clause(ret_literals, (const char *)literal);
			length = 0;
		}
	}
}

/* Either side will do, so all that is left is one clause with the best of each. */
static void widen(struct required_literals *literals, const struct required_literals *other)
{
	char *clause = literals->clauses[0];

	if (!literals->count || !other->count ||
	    strlen(clause) + 1 + strlen(other->clauses[0]) >= LITERALS_CLAUSE_SIZE) {
		literals->count = 0;
		return;
	}
	stpcpy(stpcpy(clause + strlen(clause), "\n"), other->clauses[0]);
	literals->count = 1;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void parse_alternatives(struct regex_parser *parser, struct required_literals *ret_literals)
{
	parse_sequence(parser, ret_literals);
	while (accept(parser, "|")) {
		struct required_literals other;

		parse_sequence(parser, &other);
		widen(ret_literals, &other);
	}
}

void required_literals_of_regex(const char *pattern, struct required_literals *ret_literals)
{
	struct regex_parser parser = { .at = pattern };

	parse_alternatives(&parser, ret_literals);
	if (parser.lost || *parser.at)
		ret_literals->count = 0;
}
