#include "run/home/setting_values.h"

#include <ctype.h>

#include "shared/base/scope.h"
#include "shared/text/text.h"

#define BLANKS " \t\r"

struct settings_reader {
	const char *at;
	char *token;   /* as long as the whole text */
	char key[128]; /* empty while no value is expected */
	int depth;     /* of the lists that opened since the key */
};

static void read_quoted(struct settings_reader *reader)
{
	const char quote = *reader->at;
	const size_t width = reader->at[1] == quote && reader->at[2] == quote ? 3 : 1;
	const char *opening = reader->at;
	char *to = reader->token;

	for (reader->at += width; *reader->at && strncmp(reader->at, opening, width) != 0;) {
		char letter = *reader->at++;

		if (letter == '\n' && width == 1)
			break;
		if (letter == '\\' && quote == '"' && *reader->at) {
			letter = *reader->at++;
			if (letter == 'n' || letter == 't')
				letter = ' ';
		}
		*to++ = letter;
	}
	*to = '\0';
	if (strncmp(reader->at, opening, width) == 0)
		reader->at += width;
}

static void read_bare(struct settings_reader *reader, const char *ends)
{
	size_t length = 1 + strcspn(reader->at + 1, ends);

	memcpy(reader->token, reader->at, length);
	reader->at += length;
	while (length && isspace((unsigned char)reader->token[length - 1]))
		length--;
	reader->token[length] = '\0';
}

/* A value without quotes takes the rest of its line, unless it is one of JSON's own. */
static const char *ends_of_bare(const struct settings_reader *reader, bool follows_key)
{
	if (follows_key && !strchr(TEXT_DIGITS "-", *reader->at) &&
	    !text_after(reader->at, "true") && !text_after(reader->at, "false") &&
	    !text_after(reader->at, "null"))
		return "\n";
	return BLANKS "\n,=:[]{}";
}

/* Returns whether the token was a key. */
static bool read_token(struct settings_reader *reader, bool follows_key, setting_visitor *visit,
		       void *context)
{
	if (*reader->at == '"' || *reader->at == '\'')
		read_quoted(reader);
	else
		read_bare(reader, ends_of_bare(reader, follows_key));

	reader->at += strspn(reader->at, BLANKS);
	if (*reader->at == '=' || *reader->at == ':') {
		const char *dot = strrchr(reader->token, '.');

		text_copy(reader->key, sizeof(reader->key), dot ? dot + 1 : reader->token);
		reader->depth = 0;
		reader->at++;
		return true;
	}
	if (*reader->key)
		visit(reader->key, reader->token, context);
	if (reader->depth == 0)
		*reader->key = '\0';
	return false;
}

static void take_sign(struct settings_reader *reader, char sign)
{
	if (sign == '[')
		reader->depth++;
	if (sign == '{' || (sign == ']' && --reader->depth <= 0))
		*reader->key = '\0';
}

int setting_values_each(const char *text, setting_visitor *visit, void *context)
{
	auto_free char *token = malloc(strlen(text) + 1);
	struct settings_reader reader = { .at = text_after(text, TEXT_BOM) ?: text,
					  .token = token };
	bool follows_key = false;

	if (!token)
		return -ENOMEM;
	while (*(reader.at += strspn(reader.at, BLANKS))) {
		if (strchr("#;", *reader.at) || text_after(reader.at, "//")) {
			reader.at = strchrnul(reader.at, '\n');
		} else if (text_after(reader.at, "/*")) {
			reader.at = strstr(reader.at, "*/") ?: strchr(reader.at, '\0');
		} else if (strchr("\n,[]{}", *reader.at)) {
			take_sign(&reader, *reader.at++);
			follows_key = false;
		} else {
			follows_key = read_token(&reader, follows_key, visit, context);
		}
	}
	return 0;
}
