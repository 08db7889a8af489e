/*
 * Expanding a manifest's placeholders into a command line and variables. What the person gave is
 * put in as it is, and never searched for more placeholders.
 */
#include "launcher/grants/command_line.h"

#include <argz.h>
#include <fnmatch.h>

#include "launcher/failure.h"
#include "launcher/grants/grants.h"
#include "shared/config/places.h"
#include "shared/text/text.h"

#define PLACEHOLDERS_MAX_BYTES (128 * KIB) /* the kernel takes no longer word */
#define MAX_NAME 255

/*
 * The texts that one word expands to: one for each value if the word is a single input, and none if
 * a value is missing. Starts zeroed.
 */
struct word_expansion {
	char *texts; /* an argz vector */
	size_t size;
	size_t count;
	bool is_list; /* the word is one input, which takes several values */
		      /* An input whose secret value is in the texts, or NULL. */
	const struct manifest_input *secret;
};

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

struct expander {
	const struct manifest *manifest;
	const struct grants *grants;
	struct word_expansion *expansion;
	FILE *stream;
};

static const struct manifest_input *input_of(const struct expander *expander,
					     const struct placeholder *placeholder,
					     enum word_syntax syntax)
{
	const char *key = syntax == WORD_MCPB ? text_after(placeholder->name, "user_config.")
					      : placeholder->name;

	return placeholder->length && key ? manifest_find_input(expander->manifest, key) : NULL;
}

/* Writes an input's values. False if it has none. */
static bool write_input(const struct expander *expander, const struct manifest_input *input,
			char separator)
{
	const cJSON *values = grants_values(expander->grants, input->key);
	const bool is_given = json_member(expander->grants->values, input->key);

	if (json_member(expander->grants->secrets, input->key))
		expander->expansion->secret = input;
	for (const cJSON *value = json_first(values); value; value = value->next) {
		if (ftell(expander->stream) > (long)PLACEHOLDERS_MAX_BYTES)
			break;
		if (is_given)
			fputs(value->valuestring, expander->stream);
		else
			write_default(expander->stream, value->valuestring);
		if (value->next)
			fputc(separator, expander->stream);
	}
	return values != NULL;
}

/* False if the word is to be left out: in a registry's entry, it needs all of its inputs. */
static bool write_template(const struct expander *expander, const struct manifest_word *word)
{
	bool is_whole = true;

	for (const char *at = word->text; *at;) {
		const struct placeholder placeholder = placeholder_at(at, word->syntax);
		const struct manifest_input *input = input_of(expander, &placeholder, word->syntax);

		if (input) {
			is_whole &= write_input(expander, input, ',');
			at += placeholder.length;
		} else if (word->syntax == WORD_MCPB &&
			   write_constant(expander->stream, &placeholder)) {
			at += placeholder.length;
		} else {
			fputc(*at++, expander->stream);
		}
	}
	return is_whole || word->syntax == WORD_MCPB;
}

static const struct manifest_input *sole_input(const struct expander *expander,
					       const struct manifest_word *word)
{
	if (word->syntax == WORD_INPUT || word->syntax == WORD_SWITCH)
		return manifest_find_input(expander->manifest, word->text);

	const struct placeholder placeholder = placeholder_at(word->text, word->syntax);

	return word->text[placeholder.length] ? NULL
					      : input_of(expander, &placeholder, word->syntax);
}

static bool write_word(const struct expander *expander, const struct manifest_word *word)
{
	if (word->syntax == WORD_LITERAL || strlen(word->text) > PLACEHOLDERS_MAX_BYTES)
		return fputs(word->text, expander->stream) >= 0;

	const struct manifest_input *input = sole_input(expander, word);
	if (!input)
		return write_template(expander, word);

	expander->expansion->is_list = input->is_multiple;
	return write_input(expander, input, '\0');
}

static int placeholders_expand(const struct manifest *manifest, const struct grants *grants,
			       const struct manifest_word *word, struct word_expansion *expansion)
{
	const struct expander expander = { manifest, grants, expansion,
					   open_memstream(&expansion->texts, &expansion->size) };
	if (!expander.stream)
		return -ENOMEM;

	const bool is_written = write_word(&expander, word);
	const bool has_failed = ferror(expander.stream);

	if (fclose(expander.stream) != 0 || has_failed)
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

static void expansion_release(struct word_expansion *expansion)
{
	free(expansion->texts);
}
#define auto_expansion scoped(expansion_release)

/* The command line and the environment. */

/* What programs need to find themselves, and to speak the person's language. */
static const char *const basic_names[] = {
	"PATH",
	"LANG",
	"LANGUAGE",
	"LC_*",
	"TZ",
	"USER",
	"LOGNAME",
	"TERM",
	"PYENV_ROOT",
	"PYENV_VERSION",
	"NVM_DIR",
	"ASDF_DATA_DIR",
	"MISE_DATA_DIR",
	"VOLTA_HOME",
	"RUSTUP_HOME",
	"CONDA_PREFIX",
	"JAVA_HOME",
	"SSL_CERT_FILE",
	"CURL_CA_BUNDLE",
	"REQUESTS_CA_BUNDLE",
	"NODE_EXTRA_CA_CERTS",
};

bool variable_is_basic(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(basic_names); i++)
		if (fnmatch(basic_names[i], name, 0) == 0)
			return true;
	return false;
}

static int check_required(const struct manifest *manifest, const struct grants *grants,
			  struct error *error)
{
	for (size_t i = 0; i < manifest->input_count; i++) {
		const struct manifest_input *input = &manifest->inputs[i];

		if ((input->is_required || input == manifest->port_input) &&
		    !grants_values(grants, input->key))
			return error_set(error, FAILURE_USAGE, "%s needs a value for %s; %s",
					 grants->options->name, input->key,
					 input_remedy(input).message);
	}
	return 0;
}

static int add(struct command_line *line, const char *word)
{
	return word ? -argz_add(&line->words, &line->size, word) : 0;
}

static int add_argument(struct command_line *line, const struct manifest_word *word,
			const struct word_expansion *expansion)
{
	if (word->syntax == WORD_SWITCH) {
		const bool is_on = expansion->count && text_equal(expansion->texts, "true");

		return is_on ? add(line, word->name) : 0;
	}
	/* Among a bundle's arguments, an option's value has to keep its place. */
	if (!expansion->count && word->syntax == WORD_MCPB && !expansion->is_list)
		return add(line, "");
	for (const char *text = NULL;
	     (text = argz_next(expansion->texts, expansion->size, text));) {
		if (add(line, word->name) < 0 || add(line, text) < 0)
			return -ENOMEM;
	}
	return line->size > COMMAND_LINE_MAX_BYTES ? -E2BIG : 0;
}

static int refuse_secret(const struct grants *grants, const struct manifest_input *input,
			 struct error *error)
{
	return error_set(error, FAILURE_REFUSED,
			 "%s would put the secret %s on its command line, which every user can "
			 "read; %s",
			 grants->options->name, input->key,
			 input->is_secret ? "its author should pass it in \"env\""
					  : "if it is no secret, give it with --set");
}

int command_line_make(const struct manifest *manifest, const struct grants *grants,
		      struct command_line *line, struct error *error)
{
	int r = check_required(manifest, grants, error);
	if (r < 0)
		return r;

	for (size_t i = 0; r == 0 && i < manifest->command.count; i++) {
		const struct manifest_word *word = &manifest->command.items[i];
		auto_expansion struct word_expansion expansion = { 0 };

		r = placeholders_expand(manifest, grants, word, &expansion);
		if (r == 0)
			r = add_argument(line, word, &expansion);
		if (expansion.secret)
			return refuse_secret(grants, expansion.secret, error);
	}
	if (r == 0 &&
	    !(line->arguments = calloc(argz_count(line->words, line->size) + 1, sizeof(char *))))
		r = -ENOMEM;
	if (r < 0)
		return error_wrap(error, r, "cannot make the command of %s", grants->options->name);

	argz_extract(line->words, line->size, line->arguments);
	if (!line->arguments[0] || !*line->arguments[0])
		return error_set(error, FAILURE_USAGE, "the server's command is empty");
	return 0;
}

void command_line_release(struct command_line *line)
{
	free((void *)line->arguments);
	free(line->words);
}

/* ENTRY is NAME=VALUE. */
static void take_entry(struct environment *environment, const char *entry, bool only_basic)
{
	const char *equals = strchrnul(entry, '=');
	auto_free char *name = strndup(entry, (size_t)(equals - entry));

	if (!name)
		environment->failure = -ENOMEM;
	else if (*equals && (!only_basic || variable_is_basic(name)))
		environment_set(environment, name, equals + 1);
}

int command_line_make_environment(const struct manifest *manifest, const struct grants *grants,
				  struct environment *environment, struct error *error)
{
	const struct environment *persons = &grants->variables;

	for (char **entry = environ; *entry; entry++)
		take_entry(environment, *entry, true);

	for (size_t i = 0; i < manifest->variables.count; i++) {
		const struct manifest_word *word = &manifest->variables.items[i];
		auto_expansion struct word_expansion expansion = { 0 };

		int r = placeholders_expand(manifest, grants, word, &expansion);
		if (environment->size > COMMAND_LINE_MAX_BYTES)
			r = -E2BIG;
		if (r < 0)
			return error_wrap(error, r, "cannot make the variable %s", word->name);

		argz_stringify(expansion.texts, expansion.size, ',');
		if (expansion.count)
			environment_set(environment, word->name, expansion.texts);
	}

	for (const char *entry = NULL; (entry = argz_next(persons->entries, persons->size, entry));)
		take_entry(environment, entry, false);
	return 0;
}
