#include "cli/init/clients.h"

#include <unistr.h>

#include "cli/invocation.h"
#include "mcp/toolsets.h"
#include "shared/config/places.h"
#include "shared/config/spelling.h"
#include "shared/fs/path.h"
#include "shared/fs/process.h"
#include "shared/text/text.h"

#define PROGRAM "wardfs"

static const struct client clients[] = {
	{
		.name = "claude",
		.file = ".mcp.json",
		.section = "mcpServers",
		.add = jsonc_add_server,
		.type = "stdio",
		.expands_dollars = true,
		.next_step = "Start claude here, and approve the server when it asks.",
	},
	{
		.name = "codex",
		.file = ".codex/config.toml",
		.section = "mcp_servers",
		.add = toml_add_server,
		.forwarding_key = "env_vars",
		.next_step = "Start codex here, and trust the project when it asks.",
	},
	{
		.name = "cursor",
		.file = ".cursor/mcp.json",
		.section = "mcpServers",
		.add = jsonc_add_server,
		.workspace_variable = "${workspaceFolder}",
		.type = "stdio",
		.expands_dollars = true,
		.next_step = "Open this folder in Cursor, and turn the server on in its settings.",
	},
	{
		.name = "vscode",
		.file = ".vscode/mcp.json",
		.section = "servers",
		.add = jsonc_add_server,
		.workspace_variable = "${workspaceFolder}",
		.type = "stdio",
		.expands_dollars = true,
		.next_step = "Open this folder in VS Code, and trust the server when it asks.",
	},
	{
		.name = "gemini",
		.file = ".gemini/settings.json",
		.section = "mcpServers",
		.add = jsonc_add_server,
		.expands_dollars = true,
		.next_step = "Start gemini here, and trust the folder when it asks.",
	},
	{
		.name = "opencode",
		.file = "opencode.json",
		.section = "mcp",
		.add = jsonc_add_server,
		/* Without this line it rewrites the file at each start, which a jail refuses. */
		.new_file = "{\n  \"$schema\": \"https://opencode.ai/config.json\"\n}\n",
		.type = "local",
		.joins_command = true,
		.next_step = "Start opencode here.",
	},
};

const struct client *client_find(const char *name, struct error *error)
{
	struct spelling spelling = { .typed = name };

	for (const struct client *client = clients; client < clients + COUNT_OF(clients);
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

/* The first failure stays, and what follows it does nothing. */
struct words {
	const struct client *client;
	cJSON *list;
	int failure;
	struct error *error;
};

static void add_verbatim(struct words *words, const char *word)
{
	if (!words->failure && !cJSON_AddItemToArray(words->list, cJSON_CreateString(word)))
		words->failure = error_wrap(words->error, -ENOMEM, "cannot describe the server");
}

static void add(struct words *words, const char *word)
{
	const char *problem = NULL;

	if (u8_check((const uint8_t *)word, strlen(word)))
		problem = "is not UTF-8";
	else if (words->client->expands_dollars && strchr(word, '$'))
		problem = "has a $, which the client would take for a variable";

	if (problem && !words->failure)
		words->failure = error_set(words->error, -EINVAL,
					   "%s cannot be given \"%s\": it %s; rename it",
					   words->client->name, word, problem);
	add_verbatim(words, word);
}

/* The client starts the server in a folder of its own choice, so paths become absolute. */
static void add_flag(struct words *words, const char *name, const char *value, bool is_path)
{
	char flag[64];
	char path[PATH_MAX];

	snprintf(flag, sizeof(flag), "--%s", name);
	add(words, flag);
	if (is_path && !words->failure)
		words->failure = places_locate(value, NULL, path, words->error);
	if (value && !words->failure)
		add(words, is_path ? path : value);
}

static void add_toolsets(struct words *words, const char *names)
{
	toolset_choice choice;

	if (!names || words->failure)
		return;
	words->failure = toolsets_choose(names, &choice, words->error);
	add_flag(words, "toolsets", names, false);
}

static void add_settings(struct words *words, const struct invocation *invocation)
{
	const char *file = invocation_option(invocation, OPTION_CONFIG);

	if (!invocation_option(invocation, settings[SETTING_AGENT].flag))
		add_flag(words, settings[SETTING_AGENT].flag, words->client->name, false);
	if (file)
		add_flag(words, OPTION_CONFIG, file, true);

	for (const struct setting *setting = settings; setting < SETTINGS_END; setting++) {
		const char *value;
		size_t cursor = 0;

		if (!setting->flag || setting->id == SETTING_WORKSPACE_ROOT)
			continue;
		while ((value = invocation_next_option(invocation, setting->flag, &cursor)))
			add_flag(words, setting->flag, setting->flag_value ? value : NULL,
				 setting->type == VALUE_PATH);
	}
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

int client_describe_server(const struct client *client, const struct invocation *invocation,
			   const struct config *config, cJSON **ret_server, struct error *error)
{
	auto_json cJSON *server = cJSON_CreateObject();
	char command[PATH_MAX];

	const int r = name_program(config->workspace_root, command);
	if (r < 0)
		return error_wrap(error, r, "cannot find wardfs's own program");
	if ((client->type && !cJSON_AddStringToObject(server, "type", client->type)) ||
	    (!client->joins_command && !cJSON_AddStringToObject(server, "command", command)))
		return error_wrap(error, -ENOMEM, "cannot describe the server");

	const char *list = client->joins_command ? "command" : "args";
	struct words words = { client, cJSON_AddArrayToObject(server, list), 0, error };

	if (client->joins_command)
		add(&words, command);
	add(&words, command_mcp.name);
	if (client->workspace_variable)
		add_verbatim(&words, client->workspace_variable);
	else
		add(&words, config->workspace_root);
	add_settings(&words, invocation);
	add_toolsets(&words, invocation_option(invocation, "toolsets"));
	if (words.failure)
		return words.failure;
	if (client->forwarding_key && !forward_variables(client->forwarding_key, server))
		return error_wrap(error, -ENOMEM, "cannot describe the server");

	*ret_server = take_ptr(&server);
	return 0;
}
