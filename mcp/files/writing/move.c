#include "mcp/files/toolset.h"
#include "mcp/files/writing/paths.h"
#include "mcp/workspace.h"

static int move_file(struct call *call)
{
	char from[PATH_MAX];
	char to[PATH_MAX];

	int r = workspace_path(call, "source", from) ?: workspace_path(call, "destination", to);
	if (r == 0)
		r = paths_move(call, from, to);
	if (r < 0)
		return r;
	return call_add_format(call, "Successfully moved %s to %s", call_string(call, "source"),
			       call_string(call, "destination"));
}

const struct tool tool_move_file = {
	.name = "move_file",
	.description = "Move or rename a file, directory or link. Never overwrites.",
	.effect = TOOL_ALTERS,
	.path_argument = "source",
	.run = move_file,
};
