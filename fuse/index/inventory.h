/*
 * The folders and regular files that searches have covered so far, in order of name, each with the
 * stamp it had when last looked at. Marking something as doubted is cheap, and the disk is asked
 * only when a search next covers it.
 */
#pragma once

#include "fuse/feed/feed.h"
#include "search/ignores.h"
#include "search/index.h"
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
struct search_inventory {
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
void inventory_clear(struct search_inventory *inventory);

void inventory_doubt_all(struct search_inventory *inventory);

/* NULL unless it is there, and its folder has been entered. */
struct inventory_entry *inventory_find(const struct search_inventory *inventory, const char *path);

/* A walk of the part of the inventory that a query covers, depth first and in order of name. */

/* Each callback may be NULL. The first result but 0 ends the walk, and is its result. */
struct inventory_walk {
	struct search_inventory *inventory;
	const struct index_query *query;
	void *context;

	/* Before its entries, which it may change. *FOLDER may be NULL, before and after. */
	int (*at_folder)(struct inventory_walk *walk, struct inventory_folder *parent,
			 struct inventory_folder **folder);
	int (*at_file)(struct inventory_walk *walk, struct inventory_entry *file);

	/* The folder at hand, or that of the file at hand. */
	char path[PATH_MAX];
	struct inventory_folder *folder;
};

int inventory_walk_run(struct inventory_walk *walk);

/* Whether the file is there, and is of the type, size and age that the query asks for. */
bool inventory_walk_admits(const struct inventory_walk *walk, const struct inventory_entry *file);

/* Refreshing asks the disk about what is doubted, in the part that a query covers. */

/* Lists folders and applies ignore rules. -E2BIG past QUERY_MAX_ENTRIES. */
int refresh_names(struct search_inventory *inventory, const struct index_query *query);

/*
 * A file whose stamp has changed loses its place in the index. Returns whether any has turned out
 * to have another name.
 */
int refresh_stamps(struct search_inventory *inventory, const struct index_query *query);

/*
 * The tracker holds what the feed has reported since the last search, about the folders that are in
 * the inventory. Whenever that may not be all, the whole inventory is doubted, and stamps decide.
 */

struct tracker {
	struct feed *feed;
	struct feed_subscriber subscriber;
	bool subscribed;
	bool was_blind;

	pthread_mutex_t lock; /* for the rest, which the feed's callbacks use */
	struct path_map folders;
	struct path_map items;
	bool incomplete;
};

void tracker_init(struct tracker *tracker, struct feed *feed);
void tracker_release(struct tracker *tracker);

/* Asks to hear of every folder now in the inventory, and of no other. */
int tracker_follow(struct tracker *tracker, struct search_inventory *inventory);

/* Doubts all that may have changed before this call. */
void tracker_deliver(struct tracker *tracker, struct search_inventory *inventory);
