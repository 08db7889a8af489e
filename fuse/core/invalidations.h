/* What the kernel is to drop from its caches: collected under the guard's lock, sent without it. */
#pragma once

#include <stdbool.h>

#include "fuse/core/libfuse.h"

struct invalidation {
	fuse_ino_t node;
	int watch;  /* of the folder NODE, by which to find it again; only with a name */
	char *name; /* the entry to drop; NULL drops the node's attributes and content */
};

struct invalidations {
	struct invalidation *items;
	size_t count;
	bool incomplete; /* memory ran out, so everything has to be checked */
};

void invalidations_add_node(struct invalidations *invalidations, fuse_ino_t node);
void invalidations_add_entry(struct invalidations *invalidations, fuse_ino_t folder, int watch,
			     const char *name);

/* May wait for requests in progress. */
void invalidations_send(const struct invalidations *invalidations, struct fuse_session *session);

void invalidations_release(struct invalidations *invalidations);
