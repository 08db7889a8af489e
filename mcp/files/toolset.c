#include "mcp/files/toolset.h"

#include <stddef.h>

const struct tool *const toolset_files[] = {
#define TOOL(name) &tool_##name,
#include "mcp/files/tools.def"
#undef TOOL
	NULL,
};
