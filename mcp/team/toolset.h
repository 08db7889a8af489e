/* The tools of the "team" toolset. */
#pragma once

#include "mcp/tool.h"

#define TOOL(name) extern const struct tool tool_##name;
#include "mcp/team/tools.def"
#undef TOOL
