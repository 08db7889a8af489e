/* The tools of the "files" toolset. */
#pragma once

#include "mcp/tool.h"

#define TOOL(name) extern const struct tool tool_##name;
#include "mcp/files/tools.def"
#undef TOOL
