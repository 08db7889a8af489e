/*
 * index.db is a cache of facts of one kind: "while this path had this inode, size and times, its
 * text had no keys but these". It does not say which files exist, and a file that it does not know
 * may hold anything. So any part of it can be missing or out of date without making a search wrong,
 * and guards with different policies can add to it side by side.
 *
 * Damage shows as -EBADMSG, or as a file that is not known.
 */
#pragma once

#include "search/required_literals.h"
#include "search/segment.h"
#include "shared/fs/stamp.h"
#include "shared/sqlite/store.h"

/* A segment's id and a slot in it; 0 for none. */
typedef int64_t index_place;

struct index_file {
	const char *path;
	ino_t inode;
	struct stamp stamp;
	index_place place;
};

int index_open(const char *state_folder, struct store **ret_store, struct error *error);

/* Removes the database, so that the next index_open starts a new one. */
void index_discard(const char *state_folder);

/* A series of look-ups, during which nothing may be written. Starts zeroed, but for the store. */
struct index_lookup {
	struct store *store;
	sqlite3_stmt *snapshot;
	sqlite3_stmt *row;
};

/* Sets the place, if the file is known as it is now. That place's segment may be gone. */
int index_look_up(struct index_lookup *lookup, struct index_file *file, struct error *error);
void index_lookup_end(struct index_lookup *lookup);

/* Stores a sealed segment. On entry a file's place is its slot, or negative to leave it out. */
int index_add(struct store *store, const struct segment *segment, struct index_file *files,
	      size_t count, struct error *error);

/*
 * Forgets files that are no longer under ROOT_FD, if enough have been added since the last time to
 * pay for looking, and drops the segments that are less than half full if there are many. Their
 * files are then unknown, and will be read again into a full one. Returns how many it dropped.
 */
int index_compact(struct store *store, int root_fd, bool at_once, struct error *error);

int index_clear(struct store *store, struct error *error);

/* The part of the database's size that falls to TEXT_BYTES of the files in it. */
int index_share(struct store *store, int64_t text_bytes, int64_t *ret_bytes, struct error *error);

/* The indexed files that may hold a pattern's literals, as of one moment. Zeroed, it knows none. */
struct index_selection {
	struct selected {
		int64_t segment;
		struct slots slots;
	} * segments; /* in order of id */
	size_t count;
};

enum index_match {
	INDEX_MATCH_UNKNOWN, /* the index has no such place */
	INDEX_MATCH_NONE,
	INDEX_MATCH_POSSIBLE,
};

int selection_make(struct store *store, const struct required_literals *literals,
		   struct index_selection *ret_selection, struct error *error);

enum index_match selection_match(const struct index_selection *selection, index_place place);

void selection_release(struct index_selection *selection);
#define auto_selection scoped(selection_release)
