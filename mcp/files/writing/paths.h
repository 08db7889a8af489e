/* Changes to names. Paths are workspace paths, and each function fails the call if it fails. */
#pragma once

#include <limits.h>

#include "mcp/call.h"

/* As workspace_path, but refuses a spelling that can only mean a folder. */
int paths_file_argument(struct call *call, const char *argument, char ret_path[static PATH_MAX]);

/* PATH with the links above its last component resolved. That need not exist. */
int paths_resolve_parent(struct call *call, const char *path, char ret_path[static PATH_MAX]);

/* Opens, with O_PATH, the folder of a path that has no link above its last component. */
int paths_open_parent(struct call *call, const char *path);

/* Makes the folder PATH and those above it, as mkdir -p does. */
int paths_make_folders(struct call *call, const char *path);

/* Renames FROM itself, even if it is a link. Never replaces anything. */
int paths_move(struct call *call, const char *from, const char *to);

/* The same, but replaces a file or an empty folder. */
int paths_move_over(struct call *call, const char *from, const char *to);

int paths_fail_no_parent(struct call *call, const char *folder);

/* Fails because of ERROR, a negative errno from making the name PATH. */
int paths_fail_creation(struct call *call, int error, const char *path);

/* The same for a move or a hard link, where either name may be the one at fault. */
int paths_fail_between(struct call *call, int error, const char *from, const char *to);
