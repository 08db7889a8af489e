#include "cli/init/clients.h"
#include "cli/init/original.h"
#include "cli/output.h"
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
struct result {
	const char *name;
	const char *purpose;
	const char *snippet; /* all of the file, if it were new */
	enum outcome outcome;
	struct error refusal;
};

static int print_json(const char *path, const struct result *result)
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

static void print_text(const char *path, const struct result *result)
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
			     const struct result *result)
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
	struct original none = { 0 };
	struct stat status;

	if (path_join(none.path, workspace, STARTER_FILE) == 0 && lstat(none.path, &status) == 0)
		return OUTCOME_KEPT;
	return original_replace(&none, starter, error) < 0 ? OUTCOME_REFUSED : OUTCOME_WRITTEN;
}

static enum exit_code set_up_config(const struct invocation *invocation, const char *workspace)
{
	struct result result = { STARTER_FILE,
				 "this workspace's own rules (see wardfs help settings)", starter,
				 .outcome = OUTCOME_SHOWN };

	if (!invocation_option(invocation, "print"))
		result.outcome = write_starter(workspace, &result.refusal);
	return report(invocation, workspace, &result);
}

static const char *line_end_of(const char *text)
{
	if (strstr(text, "\r\n"))
		return "\r\n";
	return strchr(text, '\r') && !strchr(text, '\n') ? "\r" : "\n";
}

/* TEXT, or for NULL a new file, with the server in it; or in RET_PRESENT the one that it has. */
static int compose(const struct client *client, const cJSON *server, const char *text,
		   char **ret_text, cJSON **ret_present, struct error *error)
{
	if (!text)
		text = client->new_file ?: "";

	const struct addition addition = {
		.text = text_after(text, TEXT_BOM) ?: text,
		.line_end = line_end_of(text),
		.section = client->section,
		.server = server,
	};
	size_t size;

	FILE *out = open_memstream(ret_text, &size);
	if (!out)
		return error_wrap(error, last_error(), "cannot add the server");

	fputs(addition.text == text ? "" : TEXT_BOM, out);
	const int r = client->add(&addition, out, ret_present, error);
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

static enum outcome add_server(const struct client *client, const cJSON *server,
			       const char *workspace, struct error *error)
{
	auto_original struct original original = { 0 };
	auto_json cJSON *present = NULL;
	auto_free char *text = NULL;

	if (original_read(workspace, client->file, &original, error) < 0 ||
	    compose(client, server, original.text, &text, &present, error) < 0)
		return OUTCOME_REFUSED;
	if (!present)
		return original_replace(&original, text, error) < 0 ? OUTCOME_REFUSED
								    : OUTCOME_WRITTEN;
	if (starts_alike(present, server))
		return OUTCOME_KEPT;

	error_write(error, 0, "its server \"" SERVER_NAME "\" is started in another way");
	return OUTCOME_REFUSED;
}

static enum exit_code set_up_client(const struct invocation *invocation,
				    const struct config *config, const struct client *client)
{
	const char *workspace = config->workspace_root;
	auto_json cJSON *server = NULL;
	auto_json cJSON *none = NULL;
	auto_free char *snippet = NULL;
	struct error error;

	if (client_describe_server(client, invocation, config, &server, &error) < 0 ||
	    compose(client, server, NULL, &snippet, &none, &error) < 0)
		return command_fail(EXIT_USAGE, &error);

	struct result result = { client->file, "it starts the server \"" SERVER_NAME "\"", snippet,
				 .outcome = OUTCOME_SHOWN };

	if (invocation_option(invocation, "print"))
		return report(invocation, workspace, &result);

	const enum exit_code of_config = set_up_config(invocation, workspace);

	result.outcome = add_server(client, server, workspace, &result.refusal);
	const enum exit_code code = report(invocation, workspace, &result) ?: of_config;
	if (result.outcome == OUTCOME_WRITTEN && !invocation->json)
		printf("%s\nIts own tools and shell go around the server, unless it is started "
		       "by wardfs run.\n",
		       client->next_step);
	return code;
}

/* There a client's file is the one for all projects, each of which would get the whole home. */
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

	const struct client *client = name ? client_find(name, &error) : NULL;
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
