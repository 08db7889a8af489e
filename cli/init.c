/* wardfs init: a starter config, and our server in a client's settings. */
#include "cli/command.h"
#include "cli/invocation.h"
#include "cli/output.h"
#include "mcp/setup/clients.h"
#include "mcp/setup/settings_file.h"
#include "mcp/toolsets.h"
#include "policy/rules.h"
#include "shared/config/places.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define STARTER_FILE ".wardfs.json"

static const char starter[] = "{\n"
			      "  \"blockedPaths\": [],\n"
			      "  \"hiddenPaths\": [],\n"
			      "  \"readOnlyPaths\": [],\n"
			      "  \"askPaths\": []\n"
			      "}\n";

enum outcome {
	OUTCOME_WRITTEN,
	OUTCOME_KEPT, /* it had what it needs */
	OUTCOME_SHOWN,
	OUTCOME_REFUSED,
};

static const char *const outcome_names[] = { "written", "kept", "shown", "refused" };

/* What became of one file. */
struct init_result {
	const char *name;
	const char *purpose;
	const char *snippet; /* all of the file, if it were new */
	enum outcome outcome;
	struct error refusal;
};

static int print_json(const char *path, const struct init_result *result)
{
	const bool is_refused = result->outcome == OUTCOME_REFUSED;
	auto_json cJSON *row = cJSON_CreateObject();
	const bool is_whole =
		json_add_escaped(row, "path", path) &&
		json_add_escaped(row, "outcome", outcome_names[result->outcome]) &&
		json_add_escaped(row, "reason", is_refused ? result->refusal.message : NULL) &&
		cJSON_AddStringToObject(row, "snippet", result->snippet);

	return print_json_line(is_whole ? row : NULL);
}

static void print_text(const char *path, const struct init_result *result)
{
	switch (result->outcome) {
	case OUTCOME_WRITTEN:
		printf("Wrote %s: %s.\n", escaped(path).text, result->purpose);
		return;
	case OUTCOME_KEPT:
		printf("Kept %s as it is: %s.\n", escaped(path).text, result->purpose);
		return;
	case OUTCOME_SHOWN:
		log_line("this belongs in %s:", path);
		break;
	case OUTCOME_REFUSED:
		fflush(stdout);
		log_line("%s is left untouched: %s. Put this in by hand:", path,
			 result->refusal.message);
		break;
	}
	fputs(result->snippet, stdout);
}

static enum exit_code report(const struct invocation *invocation, const char *workspace,
			     const struct init_result *result)
{
	char path[2 * PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", workspace, result->name);
	if (!invocation->json)
		print_text(path, result);
	else if (print_json(path, result) < 0)
		return EXIT_EXECUTION;
	return result->outcome == OUTCOME_REFUSED ? EXIT_VALIDATION : EXIT_OK;
}

static enum outcome write_starter(const char *workspace, struct error *error)
{
	struct settings_file none = { 0 };
	struct stat status;

	if (path_join(none.path, workspace, STARTER_FILE) == 0 && lstat(none.path, &status) == 0)
		return OUTCOME_KEPT;
	return settings_file_replace(&none, starter, error) < 0 ? OUTCOME_REFUSED : OUTCOME_WRITTEN;
}

static enum exit_code set_up_config(const struct invocation *invocation, const char *workspace)
{
	struct init_result result = { STARTER_FILE,
				      "this workspace's own rules (see wardfs help settings)",
				      starter, .outcome = OUTCOME_SHOWN };

	if (!invocation_option(invocation, "print"))
		result.outcome = write_starter(workspace, &result.refusal);
	return report(invocation, workspace, &result);
}

static enum outcome add_server(const struct mcp_client *client, const cJSON *server,
			       const char *workspace, struct error *error)
{
	const int r = client_add_server(client, server, workspace, error);
	if (r < 0)
		return OUTCOME_REFUSED;
	return r ? OUTCOME_WRITTEN : OUTCOME_KEPT;
}

/*
 * Takes VALUE as a path if IS_PATH, since the client starts the server in a folder of its choice.
 */
static int add_flag(cJSON *flags, const char *name, const char *value, bool is_path,
		    struct error *error)
{
	char flag[64];
	char path[PATH_MAX];

	if (value && is_path) {
		const int r = places_locate(value, NULL, path, error);
		if (r < 0)
			return r;
		value = path;
	}
	snprintf(flag, sizeof(flag), "--%s", name);
	if (!flags || !cJSON_AddItemToArray(flags, cJSON_CreateString(flag)) ||
	    (value && !cJSON_AddItemToArray(flags, cJSON_CreateString(value))))
		return error_wrap(error, -ENOMEM, "cannot describe the server");
	return 0;
}

/* Adds to FLAGS those of this command line that the server is to be started with. */
static int list_server_flags(const struct invocation *invocation, const struct mcp_client *client,
			     cJSON *flags, struct error *error)
{
	const char *file = invocation_option(invocation, OPTION_CONFIG);
	const char *offered = invocation_option(invocation, "toolsets");
	toolset_choice choice;
	int r = 0;

	if (!invocation_option(invocation, settings[SETTING_AGENT].flag))
		r = add_flag(flags, settings[SETTING_AGENT].flag, client->name, false, error);
	if (r == 0 && file)
		r = add_flag(flags, OPTION_CONFIG, file, true, error);

	for (const struct setting *setting = settings; setting < SETTINGS_END; setting++) {
		const char *value;
		size_t cursor = 0;

		if (!setting->flag || setting->id == SETTING_WORKSPACE_ROOT)
			continue;
		while (r == 0 &&
		       (value = invocation_next_option(invocation, setting->flag, &cursor)))
			r = add_flag(flags, setting->flag, setting->flag_value ? value : NULL,
				     setting->type == VALUE_PATH, error);
	}
	if (r < 0 || !offered)
		return r;

	r = toolsets_choose(offered, &choice, error);
	if (r < 0)
		return r;
	return add_flag(flags, "toolsets", offered, false, error);
}

static enum exit_code set_up_client(const struct invocation *invocation,
				    const struct config *config, const struct mcp_client *client)
{
	const char *workspace = config->workspace_root;
	auto_json cJSON *server = NULL;
	auto_json cJSON *flags = cJSON_CreateArray();
	auto_free char *snippet = NULL;
	struct error error;

	if (list_server_flags(invocation, client, flags, &error) < 0 ||
	    client_describe_server(client, workspace, flags, &server, &error) < 0 ||
	    client_new_file(client, server, &snippet, &error) < 0)
		return command_fail(EXIT_USAGE, &error);

	struct init_result result = { client->file, "it starts the server \"" SERVER_NAME "\"",
				      snippet, .outcome = OUTCOME_SHOWN };

	if (invocation_option(invocation, "print"))
		return report(invocation, workspace, &result);

	const enum exit_code of_config = set_up_config(invocation, workspace);

	result.outcome = add_server(client, server, workspace, &result.refusal);
	const enum exit_code code = report(invocation, workspace, &result);
	if (result.outcome == OUTCOME_WRITTEN && !invocation->json)
		printf("%s\nIts own tools and shell go around the server, unless it is started "
		       "by wardfs run.\n",
		       client->next_step);
	return code == EXIT_OK ? of_config : code;
}

/*
 * In the home, a client's file is the one for all projects, each of which would get the whole home.
 */
static int refuse_home(const struct config *config, struct error *error)
{
	char home[PATH_MAX];

	if (places_resolve("~", NULL, home, error) < 0 || !text_equal(home, config->workspace_root))
		return 0;
	return error_set(error, -EINVAL,
			 "%s is your home, whose settings a client uses in every project; run "
			 "wardfs init in a project",
			 home);
}

static enum exit_code run(const struct invocation *invocation)
{
	const char *name = invocation->operands[0];
	auto_config struct config *config = NULL;
	struct error error;

	const struct mcp_client *client = name ? client_find(name, &error) : NULL;
	if ((name && !client) || invocation_load_config(invocation, NULL, &config, &error) < 0 ||
	    rules_check(config, &error) < 0 ||
	    (client && !invocation_option(invocation, "print") && refuse_home(config, &error) < 0))
		return command_fail(EXIT_USAGE, &error);
	return client ? set_up_client(invocation, config, client)
		      : set_up_config(invocation, config->workspace_root);
}

const struct command command_init = {
	.name = "init",
	.operands = "[claude|codex|cursor|vscode|gemini|opencode]",
	.max_operands = 1,
	.summary = "Write a starter config, and add the MCP server to a client's settings",
	.example = "wardfs init claude",
	.options =
		(const struct command_option[]){
			{ "print", 0, NULL, "Only show what would be added." },
			{ "toolsets", 0, "NAME,...", "The toolsets that the server is to offer." },
			{ 0 },
		},
	.run = run,
};
