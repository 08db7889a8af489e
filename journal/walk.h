#pragma once

#include "shared/fs/folder.h"

/*
 * Visits everything below the folder PATH, folders first, and follows no link. What cannot be
 * listed is passed over. VISIT returns 1 to skip what a folder holds, or an error to stop.
 */
int walk_tree(int root_fd, const char *path,
	      int (*visit)(const char *path, const struct dirent *entry, void *context),
	      void *context);
