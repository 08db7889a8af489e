#include "launcher/grants/placeholders.h"

#include <argz.h>

#include "shared/config/places.h"
#include "shared/text/text.h"

#define MAX_NAME 255

static const struct {
	const char *name;
	const char *text; /* a ~ is the person's home */
} constants[] = {
	{ "__dirname", MANIFEST_FOLDER }, { "/", "/" },
	{ "pathSeparator", "/" },	  { "HOME", "~" },
	{ "DESKTOP", "~/Desktop" },	  { "DOCUMENTS", "~/Documents" },
	{ "DOWNLOADS", "~/Downloads" },
};

struct placeholder {
	char name[MAX_NAME + 1];
	size_t length; /* of all of it; 0 if there is none here */
};

static struct placeholder placeholder_at(const char *text, enum word_syntax syntax)
{
	const char *name = text_after(text, syntax == WORD_MCPB ? "${" : "{");
	const char *end = name ? memchr(name, '}', strnlen(name, MAX_NAME + 1)) : NULL;
	struct placeholder placeholder = { .length = end ? (size_t)(end + 1 - text) : 0 };

	if (end)
		text_copy(placeholder.name, (size_t)(end + 1 - name), name);
	return placeholder;
}

static bool write_constant(FILE *stream, const struct placeholder *placeholder)
{
	char path[PATH_MAX];
	struct error ignored;

	for (size_t i = 0; i < COUNT_OF(constants); i++)
		if (text_equal(placeholder->name, constants[i].name) &&
		    places_locate(constants[i].text, NULL, path, &ignored) == 0)
			return fputs(path, stream) >= 0;
	return false;
}

static void write_default(FILE *stream, const char *text)
{
	while (*text) {
		const struct placeholder placeholder = placeholder_at(text, WORD_MCPB);

		if (write_constant(stream, &placeholder))
			text += placeholder.length;
		else
			fputc(*text++, stream);
	}
}

char *placeholders_expand_default(const char *text)
{
	char *expanded = NULL;
	size_t size;
	FILE *stream = open_memstream(&expanded, &size);

	if (!stream)
		return NULL;
	write_default(stream, text);
	fclose(stream);
	return expanded;
}

struct filling {
	const struct manifest *manifest;
	const struct grants *grants;
	struct expansion *expansion;
	FILE *stream;
};

static const struct input *input_of(const struct filling *filling,
				    const struct placeholder *placeholder, enum word_syntax syntax)
{
	const char *key = syntax == WORD_MCPB ? text_after(placeholder->name, "user_config.")
					      : placeholder->name;

	return placeholder->length && key ? manifest_find_input(filling->manifest, key) : NULL;
}

/* False if it has no value. */
static bool write_input(const struct filling *filling, const struct input *input, char separator)
{
	const cJSON *values = grants_values(filling->grants, input->key);
	const bool is_given = json_member(filling->grants->values, input->key);

	if (json_member(filling->grants->secrets, input->key))
		filling->expansion->secret = input;
	for (const cJSON *value = json_first(values); value; value = value->next) {
		if (ftell(filling->stream) > (long)PLACEHOLDERS_MAX_BYTES)
			break;
		if (is_given)
			fputs(value->valuestring, filling->stream);
		else
			write_default(filling->stream, value->valuestring);
		if (value->next)
			fputc(separator, filling->stream);
	}
	return values != NULL;
}

/* False if it is to be left out: in a registry's entry, a word needs all of its inputs. */
static bool write_template(const struct filling *filling, const struct word *word)
{
	bool is_whole = true;

	for (const char *at = word->text; *at;) {
		const struct placeholder placeholder = placeholder_at(at, word->syntax);
		const struct input *input = input_of(filling, &placeholder, word->syntax);

		if (input) {
			is_whole &= write_input(filling, input, ',');
			at += placeholder.length;
		} else if (word->syntax == WORD_MCPB &&
			   write_constant(filling->stream, &placeholder)) {
			at += placeholder.length;
		} else {
			fputc(*at++, filling->stream);
		}
	}
	return is_whole || word->syntax == WORD_MCPB;
}

static const struct input *sole_input(const struct filling *filling, const struct word *word)
{
	if (word->syntax == WORD_INPUT || word->syntax == WORD_SWITCH)
		return manifest_find_input(filling->manifest, word->text);

	const struct placeholder placeholder = placeholder_at(word->text, word->syntax);

	return word->text[placeholder.length] ? NULL
					      : input_of(filling, &placeholder, word->syntax);
}

static bool write_word(const struct filling *filling, const struct word *word)
{
	if (word->syntax == WORD_LITERAL || strlen(word->text) > PLACEHOLDERS_MAX_BYTES)
		return fputs(word->text, filling->stream) >= 0;

	const struct input *input = sole_input(filling, word);
	if (!input)
		return write_template(filling, word);

	filling->expansion->is_list = input->is_multiple;
	return write_input(filling, input, '\0');
}

int placeholders_expand(const struct manifest *manifest, const struct grants *grants,
			const struct word *word, struct expansion *expansion)
{
	const struct filling filling = { manifest, grants, expansion,
					 open_memstream(&expansion->texts, &expansion->size) };
	if (!filling.stream)
		return -ENOMEM;

	const bool is_written = write_word(&filling, word);
	const bool has_failed = ferror(filling.stream);

	if (fclose(filling.stream) != 0 || has_failed)
		return -ENOMEM;
	if (expansion->size >= PLACEHOLDERS_MAX_BYTES)
		return -E2BIG;

	/* The stream has added a NUL. */
	expansion->size = is_written ? expansion->size + 1 : 0;
	expansion->count = argz_count(expansion->texts, expansion->size);
	if (!is_written)
		expansion->secret = NULL;
	return 0;
}

void expansion_release(struct expansion *expansion)
{
	free(expansion->texts);
}
