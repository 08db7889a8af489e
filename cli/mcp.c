/* `wardfs mcp`: serves the tools on standard input and output. */
#include "cli/command.h"
#include "mcp/server.h"
#include "policy/rules.h"
#include "shared/text/log.h"

static int serve(struct config *config, toolset_choice choice, struct error *error)
{
	struct workspace_view view = WORKSPACE_VIEW_INIT;
	struct error ignored;

	view.runs_programs = toolsets_check_code(choice);

	int r = workspace_view_join(&view, config, JOIN_JAILED_VIEW, error);
	if (view.is_joined)
		log_line("in a jail, so the settings and the agent's name are those of its run");
	else
		r = workspace_view_spawn(&view, command_mcp.name, error);
	if (r < 0)
		return r;

	r = mcp_serve(&view, choice, error);
	if (r < 0) {
		workspace_view_close(&view, &ignored);
		return r;
	}
	return workspace_view_close(&view, error);
}

static const struct command_option options[] = {
	{
		.name = "read-only-dir",
		.value = "FOLDER",
		.help = "Refused: use the setting readOnlyPaths.",
	},
	{
		.name = "confine-roots",
		.help = "Changes nothing: a client's roots never widen access.",
	},
	{
		.name = "toolsets",
		.value = "NAME,...",
		.help = "The toolsets to offer; by default " TOOLSETS_DEFAULT ".",
	},
	{ 0 },
};

/* Other filesystem servers take several folders, so say what to do instead. */
static int check_one_workspace(const struct invocation *invocation, struct error *error)
{
	if (invocation_option(invocation, "read-only-dir"))
		return error_set(
			error, -EINVAL,
			"there is no --read-only-dir; list a folder of the workspace under "
			"readOnlyPaths in a --config file, and give any other a server of "
			"its own with --read-only");
	if (invocation->operand_count > 1)
		return error_set(
			error, -EINVAL,
			"one server guards one workspace, but %d folders are named; start a "
			"server for each, or name a folder above them and list them under "
			"allowedSubdirectories in a --config file",
			invocation->operand_count);
	return 0;
}

static enum exit_code run(const struct invocation *invocation)
{
	auto_config struct config *config = NULL;
	const char *names = invocation_option(invocation, "toolsets") ?: TOOLSETS_DEFAULT;
	toolset_choice choice;
	struct error error;

	if (check_one_workspace(invocation, &error) < 0 ||
	    toolsets_choose(names, &choice, &error) < 0 ||
	    invocation_load_config(invocation, invocation->operands[0], &config, &error) < 0 ||
	    rules_check(config, &error) < 0)
		return command_fail(EXIT_USAGE, &error);
	return serve(config, choice, &error) < 0 ? command_fail(EXIT_EXECUTION, &error) : EXIT_OK;
}

const struct command command_mcp = {
	.name = "mcp",
	.operands = "[WORKSPACE]",
	.max_operands = INT_MAX,
	.summary = "Serve MCP on standard input and output, over a private view",
	.example = "wardfs mcp ~/project --agent claude",
	.options = options,
	.repeatable_options = 1,
	.reads_server_variables = true,
	.run = run,
};
