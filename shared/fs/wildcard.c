#include "shared/fs/wildcard.h"

#include <unictype.h>
#include <unistr.h>

#include "shared/base/macros.h"
#include "shared/text/text.h"

#define STRAY_BYTES 0x110000 /* past Unicode, so that they equal no character */

static const struct character_class {
	const char *name;
	bool (*holds)(ucs4_t character);
} classes[] = {
	{ "[:alnum:]", uc_is_alnum }, { "[:alpha:]", uc_is_alpha }, { "[:blank:]", uc_is_blank },
	{ "[:cntrl:]", uc_is_cntrl }, { "[:digit:]", uc_is_digit }, { "[:graph:]", uc_is_graph },
	{ "[:lower:]", uc_is_lower }, { "[:print:]", uc_is_print }, { "[:punct:]", uc_is_punct },
	{ "[:space:]", uc_is_space }, { "[:upper:]", uc_is_upper }, { "[:xdigit:]", uc_is_xdigit },
};

/* The take_ functions move AT, which is not at the end, past what they read. */
static ucs4_t take_character(const char **at)
{
	ucs4_t character;
	const int length = u8_strmbtouc(&character, (const uint8_t *)*at);

	if (length < 0)
		return STRAY_BYTES + (uint8_t) * (*at)++;
	*at += length;
	return character;
}

static ucs4_t take_literal(const char **at)
{
	*at += **at == '\\' && (*at)[1];
	return take_character(at);
}

/* A class, a range or one character of a set. Returns whether it holds CHARACTER. */
static bool take_member(const char **at, ucs4_t character)
{
	for (size_t i = 0; i < COUNT_OF(classes); i++) {
		const char *after = text_after(*at, classes[i].name);

		if (after) {
			*at = after;
			return classes[i].holds(character);
		}
	}

	const ucs4_t first = take_literal(at);
	if (**at != '-' || !(*at)[1] || (*at)[1] == ']')
		return character == first;

	++*at;
	return character <= take_literal(at) && character >= first;
}

/* A bracket that is never closed stands for itself. */
static bool take_set(const char **at, ucs4_t character)
{
	const char *member = ++*at;
	const bool is_negated = *member == '!' || *member == '^';
	bool holds = false;

	for (member += is_negated; *member;) {
		holds |= take_member(&member, character);
		if (*member == ']') {
			*at = member + 1;
			return holds != is_negated;
		}
	}
	return character == '[';
}

/* Anything but a star. Returns whether it stands for CHARACTER. */
static bool take_element(const char **at, ucs4_t character)
{
	if (**at == '[')
		return take_set(at, character);
	return **at == '?' ? take_character(at) : take_literal(at) == character;
}

/* Only the latest star ever has to take more, so the cost is at most the product of the lengths. */
bool wildcard_matches(const char *pattern, const char *name)
{
	const char *after_star = NULL;
	const char *after_taken = NULL;

	while (*name) {
		if (*pattern == '*') {
			after_star = ++pattern;
			after_taken = name;
		} else if (!*pattern || !take_element(&pattern, take_character(&name))) {
			if (!after_star)
				return false;
			take_character(&after_taken);
			pattern = after_star;
			name = after_taken;
		}
	}
	return !pattern[strspn(pattern, "*")];
}
