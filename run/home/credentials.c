#include "run/home/credentials.h"

#include <ctype.h>

#include "jail/environment.h"
#include "policy/names.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define WORD_CHARACTERS TEXT_ALPHANUMERIC "_-"
#define TOKEN_CHARACTERS WORD_CHARACTERS "+/=.~"
#define SPACES " \t\r\n"
#define MIN_TOKEN_LENGTH 12

/* Out of sight even when the person shows a folder above them, unless they are named themselves. */
static const char *const places[] = {
	".ssh",
	".aws",
	".azure",
	".kube",
	".gnupg",
	".docker",
	".mcp",
	".netrc",
	".pgpass",
	".git-credentials",
	".pypirc",
	".password-store",
	".config/gcloud",
	".config/gh",
	".config/git/credentials",
	".local/share/keyrings",
	".cargo/credentials",
	".cargo/credentials.toml",
};

struct credential_span {
	const char *start; /* NULL for none */
	const char *end;
};

void credentials_mask(struct layout *layout, const char *home)
{
	char path[PATH_MAX];

	for (size_t i = 0; i < COUNT_OF(places); i++) {
		if (path_join(path, home, places[i]) == 0)
			layout_mask(layout, path);
	}
}

bool credentials_have_name(const char *name, bool by_word)
{
	const struct path_class folder = { .in_tool_cache = !by_word };

	return names_always_blocked(name) || names_sensitive_file(name, &folder);
}

/* By its last word: auth-type and credential-provider are about credentials, and hold none. */
static bool is_secret_key(const char *start, const char *end)
{
	const char *word = end;
	char name[64];

	while (word > start && isalnum((unsigned char)word[-1]))
		word--;
	text_copy(name, MIN(sizeof(name), (size_t)(end - word) + 1), word);
	return variable_looks_secret(name, "");
}

static bool looks_random(struct credential_span value)
{
	const size_t length = (size_t)(value.end - value.start);

	return length >= MIN_TOKEN_LENGTH && strspn(value.start, TOKEN_CHARACTERS) >= length &&
	       strcspn(value.start, TEXT_DIGITS) < length;
}

/* A list, a table, a variable's name or a switch is none. */
static bool is_literal(struct credential_span value)
{
	char text[8];

	text_copy(text, MIN(sizeof(text), (size_t)(value.end - value.start) + 1), value.start);
	return *text && !strchr("[{$", *text) && !value_is_switch(text);
}

bool credentials_are_setting(const char *key, const char *value)
{
	return is_secret_key(key, strchr(key, '\0')) &&
	       is_literal((struct credential_span){ value, strchr(value, '\0') });
}

static const char *start_of_line(const char *text, const char *at)
{
	while (at > text && !strchr("\r\n", at[-1]))
		at--;
	return at;
}

/* For a URL whose host part starts AT: its login, or the token that conda puts in its path. */
static struct credential_span match_url(const char *text, const char *at)
{
	const size_t length = strcspn(at, "/\"'" SPACES);
	const char *sign = memrchr(at, '@', length);
	const bool is_web =
		at - text >= 7 && (text_after(at - 7, "http") || text_after(at - 7, "ttps"));
	const char *token = text_after(at + length, "/t/");

	if (sign && !memchr(at, '$', length) && (is_web || memchr(at, ':', (size_t)(sign - at))))
		return (struct credential_span){ at, sign + 1 };
	if (token &&
	    looks_random((struct credential_span){ token, token + strspn(token, WORD_CHARACTERS) }))
		return (struct credential_span){ at + length,
						 token + strspn(token, WORD_CHARACTERS) };
	return (struct credential_span){ 0 };
}

/* The inside of the string whose quotes open AT. Only three of them go on past the line's end. */
static struct credential_span inside_quotes(const char *at)
{
	const size_t width = at[1] == *at && at[2] == *at ? 3 : 1;
	const char *end = at + width;

	while (*end && strncmp(end, at, width) != 0 && (width > 1 || !strchr("\r\n", *end)))
		end += *at == '"' && *end == '\\' && end[1] ? 2 : 1;
	return (struct credential_span){ at + width, end };
}

/* The end of the line AT, and of those below that are indented further, as YAML and INI allow. */
static const char *end_of_entry(const char *line, const char *at)
{
	const size_t indent = strspn(line, " \t");
	const char *end = at + strcspn(at, "\r\n");

	for (;;) {
		const char *next = end + strspn(end, "\r\n");
		const size_t length = strcspn(next, "\r\n");

		/* One with a sign is the next setting, untidily placed. */
		if (strspn(next, " \t") <= indent || memmem(next, length, ": ", 2) ||
		    strcspn(next, "=") + strlen("==") < length)
			return end;
		end = next + length;
	}
}

/* Where the value after the sign AT starts. mise writes a secret as { value = "...", ... }. */
static const char *start_of_value(const char *at)
{
	const char *start = at + 1 + strspn(at + 1, " \t");

	if (*start != '{')
		return start;

	const char *inner = memmem(start, strcspn(start, "}\n"), "value", strlen("value"));
	if (!inner)
		return start;
	inner += strlen("value");
	inner += strspn(inner, " \t=");
	return *inner == '"' || *inner == '\'' ? inner : start;
}

/* For KEY = VALUE or KEY: VALUE, whose sign is AT: a quoted value's inside, or else the entry. */
static struct credential_span match_assignment(const char *text, const char *at, bool is_code)
{
	const size_t proxy_length = strlen("proxy");
	const char *key_end = at;

	while (key_end > text && strchr(" \t\"'", key_end[-1]))
		key_end--;
	/* A proxy may be given without a scheme. */
	if ((size_t)(key_end - text) >= proxy_length &&
	    strncasecmp(key_end - proxy_length, "proxy", proxy_length) == 0)
		return match_url(text, at + 1 + strspn(at + 1, " \t\"'"));
	if (!is_secret_key(text, key_end))
		return (struct credential_span){ 0 };

	const char *start = start_of_value(at);
	const char *line = start_of_line(text, at);
	const bool is_quoted = *start == '"' || *start == '\'';
	struct credential_span value = { start, start + strcspn(start, "\r\n") };

	if (is_quoted)
		value = inside_quotes(start);
	if (is_code ? !looks_random(value) : !is_literal(value))
		return (struct credential_span){ 0 };
	return is_quoted ? value : (struct credential_span){ line, end_of_entry(line, start) };
}

/* A word in the format of some provider's keys. */
static struct credential_span match_word(const char *at)
{
	const struct credential_span span = { at, at + strspn(at, WORD_CHARACTERS) };
	char word[128];

	if (!looks_random(span))
		return (struct credential_span){ 0 };
	text_copy(word, MIN(sizeof(word), (size_t)(span.end - at) + 1), at);
	return variable_looks_secret("", word) ? span : (struct credential_span){ 0 };
}

static struct credential_span find(const char *text, const char *from, bool is_code)
{
	struct credential_span found = { 0 };

	for (const char *at = from; *at && !found.start; at++) {
		if (text_after(at, "://"))
			found = match_url(text, at + strlen("://"));
		else if (*at == '=' || (*at == ':' && at[1] && strchr(" \t\"'", at[1])))
			found = match_assignment(text, at, is_code);
		else if (at == text || !strchr(WORD_CHARACTERS, at[-1]))
			found = match_word(at);
	}
	return found;
}

bool credentials_are_in_settings(const char *text)
{
	const char *word = text + strspn(text, SPACES);
	const struct credential_span all = { word, word + strcspn(word, SPACES) };

	if (!all.end[strspn(all.end, SPACES)] && looks_random(all))
		return true;
	return strstr(text, "PRIVATE KEY-----") || find(text, text, false).start;
}

bool credentials_are_in_code(const char *text)
{
	return find(text, text, true).start;
}

bool credentials_remove(char *text)
{
	struct credential_span span = find(text, text, false);
	const bool has_any = span.start;

	for (; span.start; span = find(text, span.start, false))
		memmove(text + (span.start - text), span.end, strlen(span.end) + 1);
	return has_any;
}
