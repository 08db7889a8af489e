#include <fcntl.h>

#include "cli/command.h"
#include "control/client.h"
#include "mcp/server.h"
#include "policy/rules.h"
#include "run/checker_view.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

struct own_view {
	struct view_plan plan;
	struct view view;
};

static int open_view(void *context, struct mcp_view *ret_view, struct error *error)
{
	struct own_view *own = context;
	struct view_access access;

	const int r = own->plan.kind == VIEW_STAGED
			      ? checker_view_open(&own->view, own->plan.config->workspace_root,
						  &access, &ret_view->view_namespace, error)
			      : view_open(&own->view, &access, error);
	if (r < 0)
		return r;

	ret_view->root_fd = access.root_fd;
	text_copy(ret_view->control_socket, PATH_MAX, access.control_socket);
	return 0;
}

struct enclosure {
	const char *workspace;
	struct view_mount view;
	bool needs_view_namespace;
};

static int attach(void *context, struct mcp_view *ret_view, struct error *error)
{
	const struct enclosure *enclosure = context;

	ret_view->root_fd = checked(open(enclosure->workspace, O_PATH | O_DIRECTORY | O_CLOEXEC));
	if (ret_view->root_fd < 0)
		return error_wrap(error, ret_view->root_fd, "cannot open %s", enclosure->workspace);

	if (enclosure->needs_view_namespace)
		view_namespace_open(enclosure->workspace, enclosure->workspace,
				    &ret_view->view_namespace);
	text_copy(ret_view->control_socket, PATH_MAX, enclosure->view.control_socket);
	text_copy(ret_view->folder, PATH_MAX,
		  path_below(enclosure->workspace, enclosure->view.mountpoint));
	return 0;
}

static int serve_own_view(const struct config *config, toolset_choice choice, struct error *error)
{
	const enum view_kind kind = toolsets_check_code(choice) ? VIEW_STAGED : VIEW_PRIVATE;
	struct own_view own = {
		.plan = { .config = config, .command = command_mcp.name, .kind = kind },
	};
	struct error later;

	int r = view_spawn(&own.plan, &own.view, error);
	if (r < 0)
		return r;

	r = mcp_serve(config, choice, &(struct mcp_view_source){ open_view, &own }, error);
	const int closed = view_close(&own.view, r < 0 ? &later : error);
	return r ?: closed;
}

/* The person's config is out of a jail's reach. */
static int adopt_settings(const struct enclosure *enclosure, struct config *config,
			  struct error *error)
{
	auto_close const int connection = control_connect(enclosure->view.control_socket, error);

	return connection < 0 ? connection : control_adopt_settings(connection, config, error);
}

static int serve(struct config *config, toolset_choice choice, struct error *error)
{
	struct enclosure enclosure = { .workspace = config->workspace_root,
				       .needs_view_namespace = toolsets_check_code(choice) };

	if (mounts_find_view(enclosure.workspace, &enclosure.view) <= 0 ||
	    !view_is_jailed(&enclosure.view))
		return serve_own_view(config, choice, error);

	log_line("in a jail, so the settings and the agent's name are those of its run");
	return adopt_settings(&enclosure, config, error)
		       ?: mcp_serve(config, choice, &(struct mcp_view_source){ attach, &enclosure },
				    error);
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
