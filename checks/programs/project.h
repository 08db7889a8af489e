/* The Python project that a file belongs to. A workspace may hold several. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/*
 * Finds the nearest folder above the workspace path FILE that holds one of MARKS, which end with
 * NULL, and returns that mark. With NULL there is none, and RET_FOLDER is the workspace.
 */
const char *project_find(int root_fd, const char *file, const char *const *marks,
			 char ret_folder[static PATH_MAX]);

/* The programs of the nearest venv above FILE, as a workspace path. */
bool project_find_venv_bin(int root_fd, const char *file, char ret_bin[static PATH_MAX]);

/* The same for the nearest node_modules that has PROGRAM. */
bool project_find_node_bin(int root_fd, const char *file, const char *program,
			   char ret_bin[static PATH_MAX]);
