/* Whole trees of files within the cache. No link is followed. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

struct tree_size {
	int64_t bytes;
	int64_t files; /* folders count */
};

typedef int tree_visitor(int root_fd, const char *path, const struct stat *status, void *context);

/* Visits all below PATH and then PATH itself, up to the first negative result. */
int tree_visit(int root_fd, const char *path, tree_visitor *visit, void *context);

int tree_remove(int root_fd, const char *path);
int tree_measure(int root_fd, const char *path, struct tree_size *ret_size);
