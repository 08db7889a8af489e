#include "mcp/checks/toolset.h"

#include <stddef.h>

const struct tool *const toolset_checks[] = {
#define TOOL(name) &tool_##name,
#include "mcp/checks/tools.def"
#undef TOOL
	NULL,
};
