/*
 * A package's entry in the official registry. Its "runtimeArguments" are for npx and its like,
 * which are not used.
 */
#include "launcher/manifest/reader.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

static const struct {
	const char *format;
	enum input_type type;
} formats[] = {
	{ "number", INPUT_NUMBER },
	{ "boolean", INPUT_BOOLEAN },
	{ "filepath", INPUT_FOLDER }, /* or a file: the registry does not tell them apart */
};

void read_npm(struct reader *reader)
{
	const struct package *package = reader->package;
	char *program = reader->manifest->program;

	if (path_join(program, MANIFEST_FOLDER,
		      path_below(package->program, package->folder) ?: "") < 0)
		reader_complain(reader, "its \"bin\" is too long");
	reader_add_argument(reader, (struct word){ .text = program });
}

static void read_input(struct reader *reader, const char *key, const cJSON *declaration,
		       bool is_in_secret)
{
	const char *format = reader_text(reader, declaration, "format") ?: "";
	struct input input = {
		.key = key,
		.is_required = reader_boolean(reader, declaration, "isRequired"),
		.is_multiple = reader_boolean(reader, declaration, "isRepeated"),
		.is_secret = reader_boolean(reader, declaration, "isSecret") || is_in_secret,
		.declaration = declaration,
	};

	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (text_equal(format, formats[i].format))
			input.type = formats[i].type;
	reader_add_input(reader, input);
}

/* An item has a "value" with "variables" in it, or else is itself the input KEY. */
static struct word read_word(struct reader *reader, const cJSON *item, const char *name,
			     const char *key)
{
	const char *value = reader_text(reader, item, "value");
	const cJSON *variables = reader_object(reader, item, "variables");

	if (!value) {
		if (!*key)
			reader_complain(reader,
					"an argument has no \"value\", and no name for one");
		read_input(reader, key, item, false);
		return (struct word){ name, key, WORD_INPUT };
	}
	for (const cJSON *variable = json_first(variables); variable; variable = variable->next)
		read_input(reader, variable->string, variable,
			   reader_boolean(reader, item, "isSecret"));
	return (struct word){ name, value, WORD_BRACES };
}

static void read_argument(struct reader *reader, const cJSON *item)
{
	const bool is_named = text_equal(reader_text(reader, item, "type") ?: "", "named");
	const char *name = is_named ? reader_needed_text(reader, item, "name") : NULL;
	const char *hint =
		reader_text(reader, item, "valueHint") ?: reader_text(reader, item, "name");
	const char *key = name ? name + strspn(name, "-") : hint;
	struct word word = read_word(reader, item, name, key ?: "");

	if (name && word.syntax == WORD_INPUT &&
	    text_equal(json_string(item, "format") ?: "", "boolean"))
		word.syntax = WORD_SWITCH;
	reader_add_argument(reader, word);
}

/* As in http://localhost:8080/mcp, or with {KEY} for the port. */
static void read_port(struct reader *reader, const char *url)
{
	struct manifest *manifest = reader->manifest;
	const char *host = strstr(url, "://") ? strstr(url, "://") + strlen("://") : url;
	const char *colon = memrchr(host, ':', strcspn(host, "/")) ?: ":";
	char key[256];

	if (sscanf(colon, ":{%255[^}]", key) == 1)
		manifest->port_input = manifest_find_input(manifest, key + strspn(key, "-"));
	if (!manifest->port_input)
		reader_set_port(reader, strtol(colon + 1, NULL, 10));
}

void read_registry_entry(struct reader *reader, const cJSON *entry)
{
	const cJSON *arguments = reader_array(reader, entry, "packageArguments");
	const cJSON *variables = reader_array(reader, entry, "environmentVariables");
	const cJSON *transport = reader_object(reader, entry, "transport");

	for (const cJSON *item = json_first(arguments); item; item = item->next)
		read_argument(reader, item);
	for (const cJSON *item = json_first(variables); item; item = item->next) {
		const char *name = reader_needed_text(reader, item, "name");

		reader_add_variable(reader, read_word(reader, item, name, name));
	}
	if (!text_equal(reader_text(reader, transport, "type") ?: "stdio", "stdio"))
		read_port(reader, reader_needed_text(reader, transport, "url"));
}
