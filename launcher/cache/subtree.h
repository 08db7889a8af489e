/* Whole trees of files within the cache. No link is followed. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

struct subtree_size {
	int64_t bytes;
	int64_t files; /* folders count */
};

typedef int subtree_visitor(int root_fd, const char *path, const struct stat *status,
			    void *context);

/* Visits all below PATH and then PATH itself, up to the first negative result. */
int subtree_visit(int root_fd, const char *path, subtree_visitor *visit, void *context);

int subtree_measure(int root_fd, const char *path, struct subtree_size *ret_size);
