#include "launcher/grants/words.h"

#include <argz.h>
#include <fnmatch.h>

#include "launcher/failure.h"
#include "launcher/grants/internal.h"
#include "launcher/grants/placeholders.h"
#include "shared/text/text.h"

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
		const struct input *input = &manifest->inputs[i];

		if ((input->is_required || input == manifest->port_input) &&
		    !grants_values(grants, input->key))
			return error_set(error, FAILURE_USAGE, "%s needs a value for %s; %s",
					 grants->offer->name, input->key,
					 input_remedy(input).message);
	}
	return 0;
}

static int add(struct command_line *line, const char *word)
{
	return word ? -argz_add(&line->words, &line->size, word) : 0;
}

static int add_argument(struct command_line *line, const struct word *word,
			const struct expansion *expansion)
{
	int r = 0;

	if (word->syntax == WORD_SWITCH) {
		const bool is_on = expansion->count && text_equal(expansion->texts, "true");

		return is_on ? add(line, word->name) : 0;
	}
	/* Among a bundle's arguments, an option's value has to keep its place. */
	if (!expansion->count && word->syntax == WORD_MCPB && !expansion->is_list)
		return add(line, "");
	for (const char *text = NULL;
	     r == 0 && (text = argz_next(expansion->texts, expansion->size, text));)
		r = add(line, word->name) ?: add(line, text);
	return line->size > WORDS_MAX_COMMAND_BYTES ? -E2BIG : r;
}

static int refuse_secret(const struct grants *grants, const struct input *input,
			 struct error *error)
{
	return error_set(error, FAILURE_REFUSED,
			 "%s would put the secret %s on its command line, which every user can "
			 "read; %s",
			 grants->offer->name, input->key,
			 input->is_secret ? "its author should pass it in \"env\""
					  : "if it is no secret, give it with --set");
}

int words_make_command(const struct manifest *manifest, const struct grants *grants,
		       struct command_line *line, struct error *error)
{
	int r = check_required(manifest, grants, error);
	if (r < 0)
		return r;

	for (size_t i = 0; r == 0 && i < manifest->command.count; i++) {
		const struct word *word = &manifest->command.items[i];
		auto_expansion struct expansion expansion = { 0 };

		r = placeholders_expand(manifest, grants, word, &expansion)
			    ?: add_argument(line, word, &expansion);
		if (expansion.secret)
			return refuse_secret(grants, expansion.secret, error);
	}
	if (r == 0 &&
	    !(line->arguments = calloc(argz_count(line->words, line->size) + 1, sizeof(char *))))
		r = -ENOMEM;
	if (r < 0)
		return error_wrap(error, r, "cannot make the command of %s", grants->offer->name);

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

int words_make_environment(const struct manifest *manifest, const struct grants *grants,
			   struct environment *environment, struct error *error)
{
	const struct environment *persons = &grants->variables;

	for (char **entry = environ; *entry; entry++)
		take_entry(environment, *entry, true);

	for (size_t i = 0; i < manifest->variables.count; i++) {
		const struct word *word = &manifest->variables.items[i];
		auto_expansion struct expansion expansion = { 0 };

		int r = placeholders_expand(manifest, grants, word, &expansion);
		if (environment->size > WORDS_MAX_COMMAND_BYTES)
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
