#include "mcp/team/toolset.h"

#include <stddef.h>

const struct tool *const toolset_team[] = {
#define TOOL(name) &tool_##name,
#include "mcp/team/tools.def"
#undef TOOL
	NULL,
};
