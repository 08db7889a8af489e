#include "checks/custom/nesting.h"

#include <string.h>

#define MAX_DEPTH 32
#define ENDS_OF_A_NAME " \t\n()[]\";*+"

struct nesting {
	size_t depth;
	bool level_is_quantified[MAX_DEPTH + 1];
	bool item_is_quantified; /* the latest, to which a quantifier would apply */
};

/* Comments, strings and the names of predicates may hold any sign. */
static const char *end_of_token(const char *at)
{
	if (*at == ';')
		return strchrnul(at, '\n');
	if (*at == '#')
		return at + strcspn(at, ENDS_OF_A_NAME);
	if (*at == '@')
		return at + strcspn(at, ENDS_OF_A_NAME "?");
	if (*at != '"')
		return at + 1;

	for (at++; *at && *at != '"'; at++)
		at += *at == '\\' && at[1];
	return at + (*at != '\0');
}

/* Returns what is wrong with the token that starts with FIRST, or NULL. */
static const char *take_token(struct nesting *nesting, char first)
{
	bool *level = &nesting->level_is_quantified[nesting->depth];

	if (first == '(' || first == '[') {
		if (nesting->depth == MAX_DEPTH)
			return "it nests too deeply";
		nesting->level_is_quantified[++nesting->depth] = false;
	} else if ((first == ')' || first == ']') && nesting->depth > 0) {
		nesting->item_is_quantified = *level;
		nesting->level_is_quantified[--nesting->depth] |= *level;
	} else if (strchr("*+?", first)) {
		if (nesting->item_is_quantified)
			return "a *, + or ? may not apply to what holds another";
		nesting->item_is_quantified = *level = true;
	} else if (first == '"' || first == '_') {
		nesting->item_is_quantified = false;
	}
	return NULL;
}

int nesting_check(const struct source_file *query, struct error *error)
{
	struct nesting nesting = { 0 };

	for (const char *at = query->text; *at; at = end_of_token(at)) {
		const char *mistake = take_token(&nesting, *at);
		if (!mistake)
			continue;

		const struct position place = source_position(query, (uint32_t)(at - query->text));
		return error_set(error, -EINVAL, "%s:%u:%u: %s", query->path, place.line,
				 place.column + 1, mistake);
	}
	return 0;
}
