/* The tools of the "files" toolset. */
#pragma once

#include "mcp/tool.h"

extern const struct tool tool_fs_compute_checksum;
extern const struct tool tool_list_allowed_directories;
extern const struct tool tool_list_directory;
extern const struct tool tool_read_text_file;
extern const struct tool tool_write_file;
