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
typedef uint64_t subscriber_set;

struct mirror_entry {
	struct mirror_folder *parent; /* NULL for the root */
	struct mirror_folder *folder; /* NULL unless it is a folder */
	char *name;
	char *came_from;  /* set while its last move was one over another entry */
	unsigned came_in; /* which pass of intake_drain read that move */
	int64_t heard_ns; /* no write before this time is still to be reported */
};

struct mirror_folder {
	struct mirror_entry *entry;
	void *children;
	subscriber_set audience; /* who hears of the children; a part of the parent's */
	int watch;		 /* 0 for none */
	struct file_id id;	 /* of the folder that is watched */
	bool listed;
	int blindness;
	struct mirror_queue *queue; /* the one that it is in, or NULL */
	TAILQ_ENTRY(mirror_folder) in_queue;
	LIST_ENTRY(mirror_folder) in_blind;
};

TAILQ_HEAD(mirror_queue, mirror_folder);

struct mirror {
	int inotify_fd; /* negative to leave the kernel's watches in place */
	struct mirror_entry *root;
	size_t count;
	void *by_watch;
	LIST_HEAD(, mirror_folder) blind;
};

/* Without a PARENT it makes the root. Fails with -E2BIG past FEED_MAX_NAMES. */
int mirror_add(struct mirror *mirror, struct mirror_folder *parent, const char *name,
	       bool is_folder, struct mirror_entry **ret_entry);
void mirror_remove(struct mirror *mirror, struct mirror_entry *entry);

/* NAME must be free in PARENT. On failure the entry has been removed. */
int mirror_move(struct mirror *mirror, struct mirror_entry *entry, struct mirror_folder *parent,
		const char *name);

/* Forgets what is in a folder, and stops watching it. */
void mirror_vacate(struct mirror *mirror, struct mirror_folder *folder);

int mirror_set_watch(struct mirror *mirror, struct mirror_folder *folder, int watch);
struct mirror_folder *mirror_find_watch(const struct mirror *mirror, int watch);
void mirror_set_blindness(struct mirror *mirror, struct mirror_folder *folder, int cause);

struct mirror_entry *mirror_find_entry(const struct mirror_folder *folder, const char *name);

/* Takes it out of its queue, and puts it at the end of QUEUE unless that is NULL. */
void mirror_enqueue(struct mirror_folder *folder, struct mirror_queue *queue);

int mirror_path(const struct mirror_entry *entry, char ret_path[static PATH_MAX]);

/* Whether ENTRY is ANCESTOR or lies below it. */
bool mirror_is_within(const struct mirror_entry *entry, const struct mirror_entry *ancestor);
