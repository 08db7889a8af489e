/* The table of clients, and the server's entry for each. */
#include "mcp/setup/clients.h"

#include <unistr.h>

#include "mcp/setup/settings_file.h"
#include "shared/config/places.h"
#include "shared/config/spelling.h"
#include "shared/fs/path.h"
#include "shared/fs/process.h"
#include "shared/text/text.h"

#define PROGRAM "wardfs"

static const struct mcp_client clients[] = {
	{
		.name = "claude",
		.file = ".mcp.json",
		.section = "mcpServers",
		.add = insert_into_jsonc,
		.type = "stdio",
		.expands_dollars = true,
		.next_step = "Start claude here, and approve the server when it asks.",
	},
	{
		.name = "codex",
		.file = ".codex/config.toml",
		.section = "mcp_servers",
		.add = insert_into_toml,
		.forwarding_key = "env_vars",
		.next_step = "Start codex here, and trust the project when it asks.",
	},
	{
		.name = "cursor",
		.file = ".cursor/mcp.json",
		.section = "mcpServers",
		.add = insert_into_jsonc,
		.workspace_variable = "${workspaceFolder}",
		.type = "stdio",
		.expands_dollars = true,
		.next_step = "Open this folder in Cursor, and turn the server on in its settings.",
	},
	{
		.name = "vscode",
		.file = ".vscode/mcp.json",
		.section = "servers",
		.add = insert_into_jsonc,
		.workspace_variable = "${workspaceFolder}",
		.type = "stdio",
		.expands_dollars = true,
		.next_step = "Open this folder in VS Code, and trust the server when it asks.",
	},
	{
		.name = "gemini",
		.file = ".gemini/settings.json",
		.section = "mcpServers",
		.add = insert_into_jsonc,
		.expands_dollars = true,
		.next_step = "Start gemini here, and trust the folder when it asks.",
	},
	{
		.name = "opencode",
		.file = "opencode.json",
		.section = "mcp",
		.add = insert_into_jsonc,
		/* Without this line it rewrites the file at each start, which a jail refuses. */
		.new_file = "{\n  \"$schema\": \"https://opencode.ai/config.json\"\n}\n",
		.type = "local",
		.joins_command = true,
		.next_step = "Start opencode here.",
	},
};

const struct mcp_client *client_find(const char *name, struct error *error)
{
	struct spelling spelling = { .typed = name };

	for (const struct mcp_client *client = clients; client < clients + COUNT_OF(clients);
	     client++) {
		if (strcasecmp(client->name, name) == 0)
			return client;
		spelling_offer(&spelling, client->name);
	}
	error_write(error, 0,
		    "unknown client \"%.80s\"; the nearest is \"%s\" (see wardfs help init)", name,
		    spelling.nearest);
	return NULL;
}

static int add_verbatim(cJSON *list, const char *word, struct error *error)
{
	if (!list || !cJSON_AddItemToArray(list, cJSON_CreateString(word)))
		return error_wrap(error, -ENOMEM, "cannot describe the server");
	return 0;
}

/* Refuses a word that the client would not pass on as it is. */
static int add_word(const struct mcp_client *client, cJSON *list, const char *word,
		    struct error *error)
{
	const char *problem = NULL;

	if (u8_check((const uint8_t *)word, strlen(word)))
		problem = "is not UTF-8";
	else if (client->expands_dollars && strchr(word, '$'))
		problem = "has a $, which the client would take for a variable";

	if (problem)
		return error_set(error, -EINVAL, "%s cannot be given \"%s\": it %s; rename it",
				 client->name, word, problem);
	return add_verbatim(list, word, error);
}

static int add_arguments(const struct mcp_client *client, cJSON *list, const char *workspace,
			 const cJSON *flags, struct error *error)
{
	int r = add_verbatim(list, "mcp", error);
	if (r < 0)
		return r;

	if (client->workspace_variable)
		r = add_verbatim(list, client->workspace_variable, error);
	else
		r = add_word(client, list, workspace, error);
	for (const cJSON *flag = flags->child; r == 0 && flag; flag = flag->next)
		r = add_word(client, list, flag->valuestring, error);
	return r;
}

/* The bare name outlasts an upgrade and works in a jail, but only if it leads to this program. */
static int name_program(const char *workspace, char ret_command[static PATH_MAX])
{
	char found[PATH_MAX];
	char real[PATH_MAX];

	if (!realpath("/proc/self/exe", ret_command))
		return last_error();
	if (process_find_program(PROGRAM, workspace, found) == 0 && realpath(found, real) &&
	    text_equal(real, ret_command))
		strcpy(ret_command, PROGRAM);
	return 0;
}

/* Without them the server would miss the person's config, and keep its audit elsewhere. */
static bool forward_variables(const char *key, cJSON *server)
{
	static const char *const names[] = { "XDG_CONFIG_HOME", "XDG_STATE_HOME" };

	return cJSON_AddItemToObjectCS(server, key,
				       cJSON_CreateStringArray(names, COUNT_OF(names)));
}

int client_describe_server(const struct mcp_client *client, const char *workspace,
			   const cJSON *flags, cJSON **ret_server, struct error *error)
{
	auto_json cJSON *server = cJSON_CreateObject();
	char command[PATH_MAX];

	int r = name_program(workspace, command);
	if (r < 0)
		return error_wrap(error, r, "cannot find wardfs's own program");
	if ((client->type && !cJSON_AddStringToObject(server, "type", client->type)) ||
	    (!client->joins_command && !cJSON_AddStringToObject(server, "command", command)))
		return error_wrap(error, -ENOMEM, "cannot describe the server");

	cJSON *list = cJSON_AddArrayToObject(server, client->joins_command ? "command" : "args");

	if (client->joins_command)
		r = add_word(client, list, command, error);
	if (r == 0)
		r = add_arguments(client, list, workspace, flags, error);
	if (r < 0)
		return r;
	if (client->forwarding_key && !forward_variables(client->forwarding_key, server))
		return error_wrap(error, -ENOMEM, "cannot describe the server");

	*ret_server = take_ptr(&server);
	return 0;
}

static const char *line_end_of(const char *text)
{
	if (strstr(text, "\r\n"))
		return "\r\n";
	return strchr(text, '\r') && !strchr(text, '\n') ? "\r" : "\n";
}

/*
 * Gives TEXT, or for NULL a new file, with the server in it; or in RET_PRESENT the server it has.
 */
static int compose(const struct mcp_client *client, const cJSON *server, const char *text,
		   char **ret_text, cJSON **ret_present, struct error *error)
{
	if (!text)
		text = client->new_file ?: "";

	const struct insertion insertion = {
		.text = text_after(text, TEXT_BOM) ?: text,
		.line_end = line_end_of(text),
		.section = client->section,
		.name = SERVER_NAME,
		.entry = server,
	};
	size_t size;

	FILE *out = open_memstream(ret_text, &size);
	if (!out)
		return error_wrap(error, last_error(), "cannot add the server");

	fputs(insertion.text == text ? "" : TEXT_BOM, out);

	const int r = client->add(&insertion, out, ret_present, error);
	const bool has_failed = ferror(out);

	if (fclose(out) != 0 || has_failed)
		return error_wrap(error, -ENOMEM, "cannot add the server");
	return r;
}

static bool have_same(const cJSON *a, const cJSON *b, const char *key)
{
	const cJSON *left = json_member(a, key);
	const cJSON *right = json_member(b, key);

	return (!left && !right) || cJSON_Compare(left, right, true);
}

static bool starts_alike(const cJSON *a, const cJSON *b)
{
	return have_same(a, b, "command") && have_same(a, b, "args");
}

int client_new_file(const struct mcp_client *client, const cJSON *server, char **ret_text,
		    struct error *error)
{
	auto_json cJSON *none = NULL;

	return compose(client, server, NULL, ret_text, &none, error);
}

int client_add_server(const struct mcp_client *client, const cJSON *server, const char *workspace,
		      struct error *error)
{
	auto_settings_file struct settings_file file = { 0 };
	auto_json cJSON *present = NULL;
	auto_free char *text = NULL;

	int r = settings_file_read(workspace, client->file, &file, error);
	if (r < 0)
		return r;
	r = compose(client, server, file.text, &text, &present, error);
	if (r < 0)
		return r;

	if (present && starts_alike(present, server))
		return 0;
	if (present)
		return error_set(error, -EEXIST,
				 "its server \"" SERVER_NAME "\" is started in another way");
	r = settings_file_replace(&file, text, error);
	return r < 0 ? r : 1;
}
