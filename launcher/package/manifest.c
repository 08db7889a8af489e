/*
 * Reading each form of manifest. A reader keeps its first complaint and goes on with harmless
 * values, so that the code for a form is a plain list of its members.
 */
#include "launcher/package/manifest.h"

#include <stdarg.h>
#include <sys/utsname.h>

#include "jail/limits.h"
#include "launcher/failure.h"
#include "shared/base/clock.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

struct manifest_reader {
	const struct package *package;
	struct manifest *manifest;
	struct error *error;
	int result;
};

PRINTF_LIKE(2, 3)
static void reader_complain(struct manifest_reader *reader, const char *format, ...)
{
	struct error cause;
	va_list arguments;

	if (reader->result < 0)
		return;

	va_start(arguments, format);
	vsnprintf(cause.message, sizeof(cause.message), format, arguments);
	va_end(arguments);
	reader->result = error_set(reader->error, FAILURE_REFUSED, "the manifest of %s: %s",
				   reader->package->name, cause.message);
}

static const cJSON *member(struct manifest_reader *reader, const cJSON *parent, const char *key,
			   cJSON_bool (*suits)(const cJSON *value), const char *wanted)
{
	const cJSON *value = json_member(parent, key);

	if (!value || cJSON_IsNull(value))
		return NULL;
	if (suits(value))
		return value;
	reader_complain(reader, "\"%.80s\" must be %s", key, wanted);
	return NULL;
}

static cJSON_bool is_text(const cJSON *value)
{
	return cJSON_IsString(value) && !json_has_nul(value->valuestring);
}

static cJSON_bool is_texts(const cJSON *value)
{
	for (const cJSON *item = value->child; item; item = item->next)
		if (!is_text(item))
			return false;
	return cJSON_IsArray(value);
}

static cJSON_bool is_count(const cJSON *value)
{
	return cJSON_IsNumber(value) && value->valueint >= 0 &&
	       value->valuedouble == value->valueint;
}

static const cJSON *bounded(struct manifest_reader *reader, const cJSON *list)
{
	if (cJSON_GetArraySize(list) <= MANIFEST_MAX_ITEMS)
		return list;
	reader_complain(reader, "\"%s\" has over %d items", list->string, MANIFEST_MAX_ITEMS);
	return NULL;
}

/*
 * The getters give NULL, false or 0 for a member that is missing or null, and complain of one that
 * has the wrong type.
 */
static const cJSON *reader_object(struct manifest_reader *reader, const cJSON *parent,
				  const char *key)
{
	return bounded(reader, member(reader, parent, key, cJSON_IsObject, "an object"));
}

static const cJSON *reader_array(struct manifest_reader *reader, const cJSON *parent,
				 const char *key)
{
	return bounded(reader, member(reader, parent, key, cJSON_IsArray, "a list"));
}

static const cJSON *reader_texts(struct manifest_reader *reader, const cJSON *parent,
				 const char *key)
{
	return bounded(reader, member(reader, parent, key, is_texts, "a list of strings"));
}

static const char *reader_text(struct manifest_reader *reader, const cJSON *parent, const char *key)
{
	return cJSON_GetStringValue(member(reader, parent, key, is_text, "a string without NUL"));
}

/* As reader_text, for a member that must be there; "" if it is not. */
static const char *reader_needed_text(struct manifest_reader *reader, const cJSON *parent,
				      const char *key)
{
	const char *text = reader_text(reader, parent, key) ?: "";

	if (!*text)
		reader_complain(reader, "\"%s\" is missing", key);
	return text;
}

static bool reader_boolean(struct manifest_reader *reader, const cJSON *parent, const char *key)
{
	return cJSON_IsTrue(member(reader, parent, key, cJSON_IsBool, "true or false"));
}

static int64_t reader_count(struct manifest_reader *reader, const cJSON *parent, const char *key)
{
	const cJSON *value = member(reader, parent, key, is_count, "a whole number, not negative");

	return value ? value->valueint : 0;
}

static void add_word(struct manifest_reader *reader, struct manifest_words *words,
		     struct manifest_word word)
{
	if (words->count < MANIFEST_MAX_ITEMS)
		words->items[words->count++] = word;
	else
		reader_complain(reader, "it has over %d arguments or variables",
				MANIFEST_MAX_ITEMS);
}

static void reader_add_argument(struct manifest_reader *reader, struct manifest_word word)
{
	add_word(reader, &reader->manifest->command, word);
}

static void reader_add_arguments(struct manifest_reader *reader, const cJSON *texts,
				 enum word_syntax syntax)
{
	for (const cJSON *text = json_first(texts); text; text = text->next)
		reader_add_argument(reader,
				    (struct manifest_word){ NULL, text->valuestring, syntax });
}

static void reader_add_variable(struct manifest_reader *reader, struct manifest_word word)
{
	if (!*word.name || strchr(word.name, '=') || json_has_nul(word.name))
		reader_complain(reader, "\"%.80s\" is no name for a variable", word.name);
	add_word(reader, &reader->manifest->variables, word);
}

static void reader_add_variables(struct manifest_reader *reader, const cJSON *object,
				 enum word_syntax syntax)
{
	for (const cJSON *item = json_first(object); item; item = item->next) {
		const char *text = reader_text(reader, object, item->string);

		if (text)
			reader_add_variable(reader,
					    (struct manifest_word){ item->string, text, syntax });
	}
}

/* Of two inputs with one key the first stays, and is secret if either is. */
static void reader_add_input(struct manifest_reader *reader, struct manifest_input input)
{
	struct manifest *manifest = reader->manifest;
	const struct manifest_input *known = manifest_find_input(manifest, input.key);

	if (known)
		manifest->inputs[known - manifest->inputs].is_secret |= input.is_secret;
	else if (manifest->input_count < MANIFEST_MAX_ITEMS)
		manifest->inputs[manifest->input_count++] = input;
	else
		reader_complain(reader, "it has over %d inputs", MANIFEST_MAX_ITEMS);
}

static void reader_set_port(struct manifest_reader *reader, int64_t port)
{
	if (port < 1 || port > UINT16_MAX)
		reader_complain(reader, "its http transport needs a port from 1 to 65535");
	reader->manifest->port = (uint16_t)port;
}

/* The two forms of a /v1 registry: one with "entrypoints", and a later one with a "runtime". */

#define MAX_SCORE 100

/* Manifests name architectures as Go does. */
static const struct {
	const char *kernels;
	const char *gos;
} architectures[] = { { "x86_64", "amd64" }, { "aarch64", "arm64" }, { "i686", "386" } };

static bool is_our_architecture(const char *name)
{
	struct utsname system = { 0 };

	uname(&system);
	for (size_t i = 0; i < COUNT_OF(architectures); i++)
		if (text_equal(system.machine, architectures[i].kernels) &&
		    strcasecmp(name, architectures[i].gos) == 0)
			return true;
	return strcasecmp(name, system.machine) == 0;
}

/* Without an entry point for this architecture, any for Linux is tried: it may be a script. */
static const cJSON *choose_entrypoint(struct manifest_reader *reader, const cJSON *entrypoints)
{
	const cJSON *spare = NULL;

	for (const cJSON *each = json_first(entrypoints); each; each = each->next) {
		if (strcasecmp(reader_needed_text(reader, each, "os"), "linux") != 0)
			continue;
		if (is_our_architecture(reader_text(reader, each, "arch") ?: ""))
			return each;
		spare = spare ?: each;
	}
	if (!spare)
		reader_complain(reader, "\"entrypoints\" has none for Linux");
	return spare;
}

static int64_t read_amount(struct manifest_reader *reader, const cJSON *parent, const char *key,
			   const struct quantity *quantity)
{
	const char *text = reader_text(reader, parent, key);
	int64_t value = 0;

	if (text && *text && !quantity_parse_or_zero(quantity, text, &value))
		reader_complain(reader, "\"%s\" must be %s", key, quantity->wanted);
	return value;
}

static void read_transport(struct manifest_reader *reader, const cJSON *transport)
{
	const char *type = reader_text(reader, transport, "type") ?: "stdio";

	if (strcasecmp(type, "http") == 0)
		reader_set_port(reader, reader_count(reader, transport, "port"));
	else if (strcasecmp(type, "stdio") != 0)
		reader_complain(reader, "its transport must be stdio or http, not \"%.80s\"", type);
}

static void read_first_form(struct manifest_reader *reader, const cJSON *document)
{
	const cJSON *entrypoint =
		choose_entrypoint(reader, reader_array(reader, document, "entrypoints"));
	const cJSON *permissions = reader_object(reader, document, "permissions_requested");
	const cJSON *limits = reader_object(reader, document, "limits_recommended");

	reader_add_argument(reader,
			    (struct manifest_word){
				    .text = reader_needed_text(reader, entrypoint, "command") });
	reader_add_arguments(reader, reader_texts(reader, entrypoint, "args"), WORD_LITERAL);
	reader->manifest->requests = (struct manifest_requests){
		.hosts = reader_texts(reader, permissions, "network"),
		.variables = reader_texts(reader, permissions, "environment"),
		.readable = reader_texts(reader, permissions, "filesystem_read"),
		.writable = reader_texts(reader, permissions, "filesystem"),
		.subprocess = reader_boolean(reader, permissions, "subprocess"),
		.limits = {
			.time_ns = read_amount(reader, limits, "timeout", &quantity_nanoseconds),
			.memory_bytes = read_amount(reader, limits, "max_memory", &quantity_bytes),
			.processes = reader_count(reader, limits, "max_pids"),
			.open_files = reader_count(reader, limits, "max_fds"),
			.millicores = reader_count(reader, limits, "max_cpu"),
		},
	};
}

/* An absolute folder is one of the container that the manifest was written for. */
static void read_workdir(struct manifest_reader *reader, const char *workdir)
{
	if (workdir && *workdir != '/' && path_push(reader->manifest->folder, workdir) < 0)
		reader_complain(reader, "\"workdir\" is too long");
}

static void read_later_form(struct manifest_reader *reader, const cJSON *document)
{
	const cJSON *runtime = reader_object(reader, document, "runtime");
	const char *system = reader_text(reader, reader_object(reader, runtime, "platform"), "os");
	const cJSON *entrypoint = reader_object(reader, document, "entrypoint");
	const cJSON *command = reader_texts(reader, entrypoint, "command");
	const cJSON *permissions = reader_object(reader, document, "permissions");
	const cJSON *network = reader_object(reader, permissions, "network");
	const cJSON *files = reader_object(reader, permissions, "filesystem");
	const cJSON *resources = reader_object(reader, document, "resources");
	const int64_t seconds = reader_count(reader, resources, "timeout_seconds");

	if (!json_first(command))
		reader_complain(reader, "\"entrypoint\" has no \"command\"");
	if (text_equal(reader_text(reader, runtime, "type") ?: "", "binary") && system && *system &&
	    strcasecmp(system, "linux") != 0)
		reader_complain(reader, "its program is for %.80s, not for Linux", system);

	reader_add_arguments(reader, command, WORD_LITERAL);
	reader_add_arguments(reader, reader_texts(reader, entrypoint, "args"), WORD_LITERAL);
	reader_add_variables(reader, reader_object(reader, entrypoint, "env"), WORD_LITERAL);
	read_workdir(reader, reader_text(reader, entrypoint, "workdir"));
	reader->manifest->requests = (struct manifest_requests){
		.hosts = reader_texts(reader, network, "outbound"),
		.variables = reader_texts(reader, permissions, "env_vars"),
		.readable = reader_texts(reader, files, "read"),
		.writable = reader_texts(reader, files, "write"),
		.subprocess = json_first(reader_texts(reader, files, "execute")) != NULL,
		.limits = {
			.time_ns = seconds * NS_PER_SECOND,
			.memory_bytes = reader_count(reader, resources, "memory_mb") * (int64_t)MIB,
			.millicores = reader_count(reader, resources, "cpu_millicores"),
		},
	};
}

static void read_v1(struct manifest_reader *reader, const cJSON *document)
{
	const cJSON *certification = reader_object(reader, document, "certification");
	const int64_t score = reader_count(reader, certification, "score");

	strcpy(reader->manifest->folder, MANIFEST_FOLDER);
	if (json_member(certification, "score"))
		reader->manifest->score = (int)MIN(score, MAX_SCORE);
	read_transport(reader, reader_object(reader, document, "transport"));
	if (json_member(document, "runtime"))
		read_later_form(reader, document);
	else
		read_first_form(reader, document);
}

/* The manifest.json of an MCP bundle. It has no way to request anything but inputs. */

const char *const input_type_names[INPUT_TYPES] = {
	[INPUT_TEXT] = "string",      [INPUT_NUMBER] = "number", [INPUT_BOOLEAN] = "boolean",
	[INPUT_FOLDER] = "directory", [INPUT_FILE] = "file",
};

/* For a bundle that gives only its entry point. */
static const struct {
	const char *type;
	const char *interpreter;
} runtimes[] = { { "node", "node" }, { "python", "python3" }, { "binary", NULL } };

static void check_platforms(struct manifest_reader *reader, const cJSON *platforms)
{
	const cJSON *platform = json_first(platforms);

	while (platform && !text_equal(platform->valuestring, "linux"))
		platform = platform->next;
	if (!platform && json_first(platforms))
		reader_complain(reader, "Linux is not among its \"platforms\"");
}

static void read_mcpb_input(struct manifest_reader *reader, const cJSON *declaration)
{
	const char *type = reader_text(reader, declaration, "type") ?: "string";
	struct manifest_input input = {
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

static void read_entry_point(struct manifest_reader *reader, const cJSON *server, const char *type)
{
	char *program = reader->manifest->program;

	if (path_join(program, MANIFEST_FOLDER, reader_needed_text(reader, server, "entry_point")) <
	    0)
		reader_complain(reader, "\"entry_point\" is too long");
	for (size_t i = 0; i < COUNT_OF(runtimes); i++)
		if (text_equal(type, runtimes[i].type))
			return reader_add_argument(reader,
						   (struct manifest_word){ runtimes[i].interpreter,
									   program, WORD_LITERAL });
	reader_complain(reader, "it has no command, and \"%.80s\" is no known type of server",
			type);
}

static void read_server(struct manifest_reader *reader, const cJSON *server)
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
		reader_add_argument(reader, (struct manifest_word){ NULL, command, WORD_MCPB });
	else
		read_entry_point(reader, server, type);

	const cJSON *arguments =
		reader_texts(reader, ours, "args") ?: reader_texts(reader, config, "args");
	reader_add_arguments(reader, arguments, WORD_MCPB);

	const cJSON *variables =
		reader_object(reader, ours, "env") ?: reader_object(reader, config, "env");
	reader_add_variables(reader, variables, WORD_MCPB);
}

static void read_mcpb(struct manifest_reader *reader, const cJSON *document)
{
	const cJSON *compatibility = reader_object(reader, document, "compatibility");
	const cJSON *inputs = reader_object(reader, document, "user_config");

	strcpy(reader->manifest->folder, MANIFEST_FOLDER);
	check_platforms(reader, reader_texts(reader, compatibility, "platforms"));
	read_server(reader, reader_object(reader, document, "server"));
	for (const cJSON *input = json_first(inputs); input; input = input->next)
		read_mcpb_input(reader, input);
}

/*
 * A package's entry in the official registry. Its "runtimeArguments" are for npx and its like,
 * which are not used.
 */

static const struct {
	const char *format;
	enum input_type type;
} formats[] = {
	{ "number", INPUT_NUMBER },
	{ "boolean", INPUT_BOOLEAN },
	{ "filepath", INPUT_FOLDER }, /* or a file: the registry does not tell them apart */
};

static void read_npm(struct manifest_reader *reader)
{
	const struct package *package = reader->package;
	char *program = reader->manifest->program;

	if (path_join(program, MANIFEST_FOLDER,
		      path_below(package->program, package->folder) ?: "") < 0)
		reader_complain(reader, "its \"bin\" is too long");
	reader_add_argument(reader, (struct manifest_word){ .text = program });
}

static void read_entry_input(struct manifest_reader *reader, const char *key,
			     const cJSON *declaration, bool is_in_secret)
{
	const char *format = reader_text(reader, declaration, "format") ?: "";
	struct manifest_input input = {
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
static struct manifest_word read_word(struct manifest_reader *reader, const cJSON *item,
				      const char *name, const char *key)
{
	const char *value = reader_text(reader, item, "value");
	const cJSON *variables = reader_object(reader, item, "variables");

	if (!value) {
		if (!*key)
			reader_complain(reader,
					"an argument has no \"value\", and no name for one");
		read_entry_input(reader, key, item, false);
		return (struct manifest_word){ name, key, WORD_INPUT };
	}
	for (const cJSON *variable = json_first(variables); variable; variable = variable->next)
		read_entry_input(reader, variable->string, variable,
				 reader_boolean(reader, item, "isSecret"));
	return (struct manifest_word){ name, value, WORD_BRACES };
}

static void read_argument(struct manifest_reader *reader, const cJSON *item)
{
	const bool is_named = text_equal(reader_text(reader, item, "type") ?: "", "named");
	const char *name = is_named ? reader_needed_text(reader, item, "name") : NULL;
	const char *hint =
		reader_text(reader, item, "valueHint") ?: reader_text(reader, item, "name");
	const char *key = name ? name + strspn(name, "-") : hint;
	struct manifest_word word = read_word(reader, item, name, key ?: "");

	if (name && word.syntax == WORD_INPUT &&
	    text_equal(json_string(item, "format") ?: "", "boolean"))
		word.syntax = WORD_SWITCH;
	reader_add_argument(reader, word);
}

/* Reads the port of a URL such as http://localhost:8080/mcp, which may have {KEY} for it. */
static void read_port(struct manifest_reader *reader, const char *url)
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

static void read_registry_entry(struct manifest_reader *reader, const cJSON *entry)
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

/* Choosing the form. */

static struct manifest *manifest_new(void)
{
	struct manifest *manifest = calloc(1, sizeof(*manifest));

	if (manifest)
		manifest->score = -1;
	return manifest;
}

static void read_document(struct manifest_reader *reader)
{
	const struct package *package = reader->package;
	cJSON **document = &reader->manifest->document;
	struct error cause;

	if (json_parse(package->manifest_text, package->manifest_length, document, &cause) < 0)
		reader_complain(reader, "%s", cause.message);
	else if (!cJSON_IsObject(*document))
		reader_complain(reader, "it must be a JSON object");
	else if (package->kind == PACKAGE_V1)
		read_v1(reader, *document);
	else
		read_mcpb(reader, *document);
}

int manifest_read(const struct package *package, struct manifest **ret_manifest,
		  struct error *error)
{
	auto_manifest struct manifest *manifest = manifest_new();
	struct manifest_reader reader = { package, manifest, error, 0 };

	if (!manifest)
		return error_wrap(error, -ENOMEM, "cannot read the manifest");

	if (package->kind == PACKAGE_NPM)
		read_npm(&reader);
	else
		read_document(&reader);
	if (package->entry)
		read_registry_entry(&reader, package->entry);
	if (reader.result < 0)
		return reader.result;

	*ret_manifest = take_ptr(&manifest);
	return 0;
}

int manifest_of_command(char *const *command, struct manifest **ret_manifest, struct error *error)
{
	auto_manifest struct manifest *manifest = manifest_new();

	if (!manifest)
		return error_wrap(error, -ENOMEM, "cannot read the command");

	for (struct manifest_words *words = &manifest->command; *command; command++) {
		if (words->count == MANIFEST_MAX_ITEMS)
			return error_set(error, FAILURE_USAGE, "the command has over %d words",
					 MANIFEST_MAX_ITEMS);
		words->items[words->count++] = (struct manifest_word){ .text = *command };
	}
	*ret_manifest = take_ptr(&manifest);
	return 0;
}

const struct manifest_input *manifest_find_input(const struct manifest *manifest, const char *key)
{
	for (size_t i = 0; i < manifest->input_count; i++)
		if (text_equal(manifest->inputs[i].key, key))
			return &manifest->inputs[i];
	return NULL;
}

void manifest_free(struct manifest *manifest)
{
	cJSON_Delete(manifest->document);
	free(manifest);
}
