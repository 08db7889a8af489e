/* Invalidations that are decided under the guard's lock, and sent to the kernel without it. */
#pragma once

#include <stdbool.h>

#include "fuse/core/libfuse.h"

struct notice {
	fuse_ino_t node;
	int watch;  /* of the folder NODE, by which to find it again; only with a name */
	char *name; /* the entry to drop; NULL drops the node's attributes and content */
};

struct notices {
	struct notice *items;
	size_t count;
	bool incomplete; /* memory ran out, so everything has to be checked */
};

void notices_add_node(struct notices *notices, fuse_ino_t node);
void notices_add_entry(struct notices *notices, fuse_ino_t folder, int watch, const char *name);

/* May wait for requests in progress. */
void notices_send(const struct notices *notices, struct fuse_session *session);

void notices_release(struct notices *notices);
