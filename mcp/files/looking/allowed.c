#include <limits.h>

#include "mcp/call.h"
#include "mcp/files/toolset.h"
#include "shared/text/text.h"

static int list_allowed_directories(struct call *call)
{
	char root[TEXT_ESCAPED_SIZE(PATH_MAX)];

	return call_add_format(call, "Allowed directories:\n%s",
			       text_escape(call->config->workspace_root, root, sizeof(root)));
}

const struct tool tool_list_allowed_directories = {
	.name = "list_allowed_directories",
	.description =
		"Show the workspace's path. The other tools take paths under it, absolute or "
		"relative, without \"..\".",
	.effect = TOOL_READS,
	.run = list_allowed_directories,
};
