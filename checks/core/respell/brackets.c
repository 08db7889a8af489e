#include "checks/core/respell/brackets.h"

#include "checks/core/node.h"
#include "shared/text/text.h"

struct speller {
	char *at;
	unsigned depth; /* of brackets */
	bool is_in_type_parameters;
	unsigned words_since_keyword; /* since def, class or type, counting that; else 0 */
};

static bool is_quote(char byte)
{
	return byte == '"' || byte == '\'';
}

static void pass_string(struct speller *speller)
{
	const char *quotes = speller->at;
	const size_t count = quotes[1] == quotes[0] && quotes[2] == quotes[0] ? 3 : 1;
	char *at = speller->at + count;

	for (; *at && strncmp(at, quotes, count) != 0; at++)
		at += at[0] == '\\' && at[1];
	speller->at = *at ? at + count : at;
}

static void pass_word(struct speller *speller)
{
	const char *word = speller->at;

	while (is_in_name(*speller->at))
		speller->at++;
	if (text_after(word, "def ") || text_after(word, "class ") || text_after(word, "type "))
		speller->words_since_keyword = 1;
	else if (speller->words_since_keyword > 0)
		speller->words_since_keyword++;
}

static void pass_sign(struct speller *speller)
{
	char *at = speller->at++;

	if (strchr("([{", *at) && speller->depth++ == 0)
		speller->is_in_type_parameters = *at == '[' && speller->words_since_keyword == 2;
	else if (strchr(")]}", *at) && speller->depth > 0)
		speller->depth--;
	else if (*at == '=' && speller->depth == 1 && speller->is_in_type_parameters)
		*at = ':';
	else if (*at == '\n' && speller->depth > 0 && at[-1] != '\\')
		*at = ' ';
	if (*at != ' ')
		speller->words_since_keyword = 0;
}

/* The line's end stays, as it ends the comment. */
static void pass_comment(struct speller *speller)
{
	speller->at = strchrnul(speller->at, '\n');
	speller->at += *speller->at == '\n';
	speller->words_since_keyword = 0;
}

void respell_python_brackets(char *text)
{
	struct speller speller = { 0 };

	for (speller.at = text; *speller.at;) {
		if (is_quote(*speller.at))
			pass_string(&speller);
		else if (is_in_name(*speller.at))
			pass_word(&speller);
		else if (*speller.at == '#')
			pass_comment(&speller);
		else
			pass_sign(&speller);
	}
}
