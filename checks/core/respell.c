#include "checks/core/respell.h"

#include <ctype.h>
#include <string.h>

#include "shared/base/text.h"

struct speller {
	char *at;
	unsigned depth; /* of brackets */
	bool is_in_type_parameters;
	unsigned words_since_keyword; /* since def, class or type, counting that; else 0 */
	bool has_changed;
};

static void replace(struct speller *speller, char *at, char byte)
{
	*at = byte;
	speller->has_changed = true;
}

static bool is_quote(char byte)
{
	return byte == '"' || byte == '\'';
}

static bool is_in_word(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_' || (byte & 0x80);
}

static void pass_string(struct speller *speller)
{
	const char *quotes = speller->at;
	const size_t count = quotes[1] == quotes[0] && quotes[2] == quotes[0] ? 3 : 1;
	char *at = speller->at + count;

	for (; *at && strncmp(at, quotes, count) != 0; at++) {
		if (at[0] == '\\' && at[1])
			at++;
		else if (at[0] == ':' && at[1] == '=' && at[2] && strchr("<>^", at[2]))
			replace(speller, at + 1, '_');
	}
	speller->at = *at ? at + count : at;
}

/* A template becomes a plain string: unlike an f-string, it splices nothing. */
static void pass_word(struct speller *speller)
{
	char *word = speller->at;

	while (is_in_word(*speller->at))
		speller->at++;

	const size_t length = speller->at - word;

	if (is_quote(*speller->at) && length <= 2 && strspn(word, "rRtT") == length &&
	    strspn(word, "rR") < length) {
		replace(speller, word, ' ');
		replace(speller, speller->at - 1, length == 2 ? 'r' : ' ');
	}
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
		replace(speller, at, ':');
	else if (*at == '\n' && speller->depth > 0 && at[-1] != '\\')
		replace(speller, at, ' ');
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

bool respell_python(char *text)
{
	struct speller speller = { 0 };

	for (speller.at = text; *speller.at;) {
		if (is_quote(*speller.at))
			pass_string(&speller);
		else if (is_in_word(*speller.at))
			pass_word(&speller);
		else if (*speller.at == '#')
			pass_comment(&speller);
		else
			pass_sign(&speller);
	}
	return speller.has_changed;
}
