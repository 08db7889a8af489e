/* The tools of the "checks" toolset. */
#pragma once

#include "mcp/tool.h"

#define TOOL(name) extern const struct tool tool_##name;
#include "mcp/checks/tools.def"
#undef TOOL
