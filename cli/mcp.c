#include "cli/command.h"
#include "fuse/view.h"
#include "mcp/server.h"
#include "shared/base/text.h"
#include "shared/policy/rules.h"

static int open_view(void *view, struct mcp_view *ret_view, struct error *error)
{
	struct view_access access;

	const int r = view_open(view, &access, error);
	if (r < 0)
		return r;

	ret_view->root_fd = access.root_fd;
	text_copy(ret_view->control_socket, PATH_MAX, access.control_socket);
	return 0;
}

static enum exit_code run(const struct invocation *invocation)
{
	auto_config struct config *config = NULL;
	struct error error;
	struct error closing;
	struct view view;

	if (invocation_load_config(invocation, invocation->operands[0], &config, &error) < 0 ||
	    rules_check(config, &error) < 0)
		return command_fail(EXIT_USAGE, &error);

	const struct view_plan plan = { .config = config,
					.command = command_mcp.name,
					.kind = VIEW_PRIVATE };
	if (view_spawn(&plan, &view, &error) < 0)
		return command_fail(EXIT_EXECUTION, &error);

	const int served = mcp_serve(config, &(struct mcp_view_source){ open_view, &view }, &error);
	const int closed = view_close(&view, &closing);
	if (served < 0 || closed < 0)
		return command_fail(EXIT_EXECUTION, served < 0 ? &error : &closing);
	return EXIT_OK;
}

const struct command command_mcp = {
	.name = "mcp",
	.operands = "[WORKSPACE]",
	.max_operands = 1,
	.summary = "Serve MCP on standard input and output, over a private view",
	.example = "wardfs mcp ~/project --agent claude",
	.run = run,
};
