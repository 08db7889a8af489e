/*
 * The names in the watched folders, as of the last event taken in. Inotify does not say whether a
 * rename replaced something, nor what a folder that left had in it; the mirror does.
 */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <sys/queue.h>

#include "shared/fs/stamp.h"

/* A bit for each subscriber. */
typedef uint64_t audience;

struct item {
	struct branch *parent; /* NULL for the root */
	struct branch *branch; /* NULL unless it is a folder */
	char *name;
	char *came_from;  /* set while its last move was one over another item */
	unsigned came_in; /* the drain that took that move in */
	int64_t heard_ns; /* no write before this time is still to be reported */
};

struct branch {
	struct item *item;
	void *children;
	audience audience; /* who hears of the children; nobody who does not hear of the folder */
	int watch;	   /* 0 for none */
	struct file_id id; /* of the folder that is watched */
	bool listed;
	int blindness;
	struct branches *queue; /* the one that it is in, or NULL */
	TAILQ_ENTRY(branch) in_queue;
	LIST_ENTRY(branch) in_blind;
};

TAILQ_HEAD(branches, branch);

struct mirror {
	int inotify_fd; /* negative to leave the kernel's watches in place */
	struct item *root;
	size_t count;
	void *by_watch;
	LIST_HEAD(, branch) blind;
};

/* Without a PARENT it makes the root. Fails with -E2BIG past FEED_MAX_NAMES. */
int mirror_add(struct mirror *mirror, struct branch *parent, const char *name, bool is_folder,
	       struct item **ret_item);
void mirror_remove(struct mirror *mirror, struct item *item);

/* NAME must be free in PARENT. On failure the item has been removed. */
int mirror_move(struct mirror *mirror, struct item *item, struct branch *parent, const char *name);

/* Forgets what is in a folder, and stops watching it. */
void mirror_vacate(struct mirror *mirror, struct branch *branch);

int mirror_set_watch(struct mirror *mirror, struct branch *branch, int watch);
struct branch *mirror_find_watch(const struct mirror *mirror, int watch);
void mirror_set_blindness(struct mirror *mirror, struct branch *branch, int cause);

struct item *branch_find(const struct branch *branch, const char *name);

/* Takes it out of its queue, and puts it at the end of QUEUE unless that is NULL. */
void branch_enqueue(struct branch *branch, struct branches *queue);

int mirror_path(const struct item *item, char ret_path[static PATH_MAX]);

/* Whether ITEM is FOLDER or lies below it. */
bool mirror_is_within(const struct item *item, const struct item *folder);
