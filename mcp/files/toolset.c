#include "mcp/files/toolset.h"

#include <stddef.h>

const struct tool *const toolset_files[] = {
	&tool_read_text_file,		&tool_write_file,	   &tool_list_directory,
	&tool_list_allowed_directories, &tool_fs_compute_checksum, NULL,
};
