/* A folder's entries, read at once so that a walk of any depth holds no descriptor. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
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

/* Whether an entry stays, with all that is in it. NAME is in FOLDER_FD, and ends PATH. */
typedef bool folder_keeper(int folder_fd, const char *name, const char *path, void *context);

/*
 * Removes what is in a folder, read-only parts too, but for what KEEPS, which may be NULL, and the
 * way to that. PATH is what to call the folder. No link is followed.
 */
int folder_prune(int fd, const char *path, folder_keeper *keeps, void *context);

/* Removes PATH and all below it in that way. It may be missing. */
int folder_remove_all(int root_fd, const char *path);

/* Lets a folder's owner list and change it, whatever mode a program gave it. */
void folder_open_to_owner(int fd);

#define WALK_SKIP 1

struct walk_entry {
	const char *path;   /* below the root descriptor, as the walk's start is */
	const char *name;   /* its last component */
	unsigned char type; /* DT_DIR and so on */
	int depth;	    /* 1 for an entry of the start */
	ino_t inode;	    /* as the folder lists it */
};

/* Each function stops the walk by returning a negative errno. */
struct folder_visitor {
	/* For every entry, a folder before what it holds. WALK_SKIP leaves a folder unread. */
	int (*visit)(const struct walk_entry *entry, void *context);
	/* For a folder that was entered, after what it holds. May be NULL. */
	int (*leave)(const struct walk_entry *entry, void *context);
	/*
	 * For a folder that cannot be listed, or holds a name that makes too long a path. Returning
	 * 0 passes over that. With NULL the walk fails.
	 */
	int (*fail)(const char *path, int code, void *context);
	void *context;
};

/*
 * Visits all below the folder PATH, in no order. It follows no link, holds no descriptor, and
 * passes over a folder that vanishes meanwhile.
 */
int folder_walk(int root_fd, const char *path, const struct folder_visitor *visitor);
