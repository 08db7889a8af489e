/* A file's bytes, copied inside the guard, and by reflink where the filesystem has that. */
#pragma once

#include <sys/stat.h>

#include "mcp/crew.h"

/* What there is to copy: the size less the holes. */
static inline int64_t data_bytes(const struct stat *status)
{
	return MIN(status->st_size, status->st_blocks * S_BLKSIZE);
}

/* Into an empty file, leaving holes as they are. Returns the size of the copy. */
int64_t data_copy(int from_fd, const struct stat *from, int to_fd, struct meter *meter);
