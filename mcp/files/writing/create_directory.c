#include "mcp/files/toolset.h"
#include "mcp/files/writing/paths.h"
#include "mcp/workspace.h"

static int create_directory(struct call *call)
{
	char path[PATH_MAX];

	const int r = workspace_path(call, "path", path) ?: paths_make_folders(call, path);
	if (r < 0)
		return r;
	return call_add_format(call, "Successfully created directory %s",
			       call_string(call, "path"));
}

const struct tool tool_create_directory = {
	.name = "create_directory",
	.description = "Create a directory and its parents, like mkdir -p.",
	.effect = TOOL_CREATES,
	.path_argument = "path",
	.run = create_directory,
};
