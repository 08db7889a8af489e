/* A folder's entries, read at once so that a walk of any depth holds no descriptor. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "shared/base/scope.h"

/* Without "." and "..", in no order, and with every d_type known. */
struct listing {
	struct dirent **entries;
	int count;
};

int listing_read(int root_fd, const char *path, struct listing *ret_listing);
void listing_release(struct listing *listing);
#define auto_listing scoped(listing_release)

/* Makes PATH and the folders above it. Returns how many were missing. */
int folder_make_all(int root_fd, const char *path, mode_t mode);
