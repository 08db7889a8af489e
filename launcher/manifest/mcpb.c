/* The manifest.json of an MCP bundle. It has no way to request anything but inputs. */
#include "launcher/manifest/reader.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

const char *const input_type_names[INPUT_TYPES] = {
	[INPUT_TEXT] = "string",      [INPUT_NUMBER] = "number", [INPUT_BOOLEAN] = "boolean",
	[INPUT_FOLDER] = "directory", [INPUT_FILE] = "file",
};

/* For a bundle that gives only its entry point. */
static const struct {
	const char *type;
	const char *interpreter;
} runtimes[] = { { "node", "node" }, { "python", "python3" }, { "binary", NULL } };

static void check_platforms(struct reader *reader, const cJSON *platforms)
{
	const cJSON *platform = json_first(platforms);

	while (platform && !text_equal(platform->valuestring, "linux"))
		platform = platform->next;
	if (!platform && json_first(platforms))
		reader_complain(reader, "Linux is not among its \"platforms\"");
}

static void read_input(struct reader *reader, const cJSON *declaration)
{
	const char *type = reader_text(reader, declaration, "type") ?: "string";
	struct input input = {
		.key = declaration->string,
		.is_required = reader_boolean(reader, declaration, "required"),
		.is_multiple = reader_boolean(reader, declaration, "multiple"),
		.is_secret = reader_boolean(reader, declaration, "sensitive"),
		.declaration = declaration,
	};

	for (size_t i = 0; i < INPUT_TYPES; i++)
		if (text_equal(type, input_type_names[i]))
			input.type = (enum input_type)i;
	reader_add_input(reader, input);
}

static void read_entry_point(struct reader *reader, const cJSON *server, const char *type)
{
	char *program = reader->manifest->program;

	if (path_join(program, MANIFEST_FOLDER, reader_needed_text(reader, server, "entry_point")) <
	    0)
		reader_complain(reader, "\"entry_point\" is too long");
	for (size_t i = 0; i < COUNT_OF(runtimes); i++)
		if (text_equal(type, runtimes[i].type))
			return reader_add_argument(reader, (struct word){ runtimes[i].interpreter,
									  program, WORD_LITERAL });
	reader_complain(reader, "it has no command, and \"%.80s\" is no known type of server",
			type);
}

static void read_server(struct reader *reader, const cJSON *server)
{
	const char *type = reader_text(reader, server, "type") ?: "";
	const cJSON *config = reader_object(reader, server, "mcp_config");
	const cJSON *ours =
		reader_object(reader, reader_object(reader, config, "platform_overrides"), "linux");
	const char *command =
		reader_text(reader, ours, "command") ?: reader_text(reader, config, "command");

	if (!server)
		reader_complain(reader, "\"server\" is missing");
	if (text_equal(type, "uv"))
		reader_complain(reader,
				"a server of type uv fetches unverified code as it starts; "
				"unzip it, run uv sync there, and use wardfs launch -- COMMAND");

	if (command && *command)
		reader_add_argument(reader, (struct word){ NULL, command, WORD_MCPB });
	else
		read_entry_point(reader, server, type);
	reader_add_arguments(
		reader, reader_texts(reader, ours, "args") ?: reader_texts(reader, config, "args"),
		WORD_MCPB);
	reader_add_variables(
		reader, reader_object(reader, ours, "env") ?: reader_object(reader, config, "env"),
		WORD_MCPB);
}

void read_mcpb(struct reader *reader, const cJSON *document)
{
	const cJSON *compatibility = reader_object(reader, document, "compatibility");
	const cJSON *inputs = reader_object(reader, document, "user_config");

	strcpy(reader->manifest->folder, MANIFEST_FOLDER);
	check_platforms(reader, reader_texts(reader, compatibility, "platforms"));
	read_server(reader, reader_object(reader, document, "server"));
	for (const cJSON *input = json_first(inputs); input; input = input->next)
		read_input(reader, input);
}
