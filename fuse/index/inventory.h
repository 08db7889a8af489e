/*
 * The folders and regular files that searches have covered so far, in order of name, each with the
 * stamp it had when last looked at. Marking something as doubted is cheap, and the disk is asked
 * only when a search next covers it.
 */
#pragma once

#include "search/database.h"
#include "search/ignores.h"
#include "search/query.h"
#include "shared/fs/path_map.h"

struct inventory_entry {
	char *name;
	uint64_t name_bytes;		 /* glob_bytes_of its folded name */
	struct inventory_folder *folder; /* NULL unless it is one, and has been entered */
	ino_t inode;
	struct stamp stamp;
	index_place place;
	uint32_t mapped_in; /* the last request during which the view had it open to map */

	bool is_folder : 1;
	bool ignored : 1;     /* by a rule that matches it, rather than a folder above */
	bool is_new : 1;      /* the ignore rules have yet to be asked */
	bool doubted : 1;     /* its stamp may be out of date */
	bool missing : 1;     /* it has no stamp */
	bool linked : 1;      /* it can change through another name, so is always doubted */
	bool distrusted : 1;  /* it may have changed though its stamp has not */
	bool barred : 1;      /* this view will never be let to read it */
	bool cleared : 1;     /* this view may read it as stamped, so it may have a place */
	bool unindexable : 1; /* with this stamp: it could not be read, or changed meanwhile */
};

struct inventory_folder {
	struct inventory_entry *entries;
	size_t count;
	struct ignores ignores;
	bool stale;	    /* names may have come or gone */
	bool doubted;	    /* so may anything below it have changed */
	bool rules_changed; /* above it */
	bool followed;	    /* its changes are being reported */
};

/* Starts zeroed, but for the first four. */
struct inventory {
	int root_fd;
	const char *root_path;
	/* STATUS is that of a file, or NULL for a folder. */
	bool (*may_open)(const char *path, const struct stat *status, void *context);
	void *context;

	struct inventory_folder *root;
	struct outer_ignores outer;
	size_t count;
	size_t rules_weight;
	bool has_unfollowed;
};

/* Forgets everything, and leaves it ready for use. */
void inventory_clear(struct inventory *inventory);

/* What is at or below PATH may have changed; with OF_NAME, it may also have come or gone. */
void inventory_doubt(struct inventory *inventory, const char *path, bool of_name);
void inventory_doubt_all(struct inventory *inventory);

/* NULL unless it is there, and its folder has been entered. */
struct inventory_entry *inventory_find(const struct inventory *inventory, const char *path);

/* Adds the path of every folder to RET_FOLDERS. Those not yet followed now are, and are doubted. */
int inventory_follow(struct inventory *inventory, struct path_map *ret_folders);

/* Where in the folder NAME is, or would be. */
size_t inventory_position(const struct inventory_folder *folder, const char *name);

void inventory_release_entry(struct inventory *inventory, struct inventory_entry *entry);
void inventory_leave(struct inventory *inventory, struct inventory_folder **folder);
