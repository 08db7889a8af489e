/* What a run changed, by path: as a list for diffs, and as counts for summaries. */
#pragma once

#include "journal/history.h"
#include "shared/fs/path_map.h"

/* Selects workspace paths, each with what lies below it. With no path, it selects everything. */
struct path_filter {
	char **paths;
	size_t count;

	/* An undo leaves alone the slots for which this is true. May be NULL. */
	bool (*forbids)(const struct history_slot *slot, void *context);
	void *context;
};

bool path_filter_covers(const struct path_filter *filter, const char *path);

struct path_change {
	struct path_key key;
	struct history_item *was; /* either may be NULL */
	struct history_item *now;
	struct path_change *moved_from; /* the old path of NOW, if nothing is there any more */
	struct path_change *moved_to;
};

struct change_list {
	int root_fd; /* the journal's */
	struct path_map map;
	struct path_change **items; /* in order of path */
	size_t count;
};

/* A folder is listed only where it came, went or changed and nothing in it did. */
int changes_list(struct history *history, struct change_list *ret_changes);
void changes_release(struct change_list *changes);
#define auto_changes scoped(changes_release)

/* Whether PATH is a .git, or lies in one. */
bool path_is_in_git(const char *path);

#define TALLY_PATHS 5

enum tally_kind {
	TALLY_ADDED,
	TALLY_MODIFIED,
	TALLY_DELETED,
	TALLY_MOVED, /* by its new path */
	TALLY_KINDS,
};

/* What a run changed, in a few numbers and names. */
struct run_tally {
	struct tally_row {
		size_t count;
		char paths[TALLY_PATHS][256]; /* the first few: escaped, and cut to fit */
	} rows[TALLY_KINDS];
	struct tally_row
		running_code;	  /* of those, settings that a project below the root would run */
	size_t in_git;		  /* paths in a .git, which the rows leave out */
	size_t refreshed_indexes; /* those of them that a mere git status rewrites */
};

/* "added", "modified", "deleted" and "moved". */
extern const char *const tally_names[TALLY_KINDS];

enum tally_kind tally_kind_of(const struct path_change *change);

int tally_run(const struct journal *journal, uint64_t run, struct run_tally *ret_tally,
	      struct error *error);

/* As tally_run, but opens the journal in STATE_FOLDER itself. */
int tally_load(const char *state_folder, uint64_t run, struct run_tally *ret_tally,
	       struct error *error);

/* The number of changed paths, less those in a .git. */
size_t tally_total(const struct run_tally *tally);

/*
 * The latest run that has CHECKPOINT, or -ENOENT. For NULL, the latest that changed something and
 * was no undo, or 0.
 */
int journal_find_latest(const struct journal *journal, const char *checkpoint, uint64_t *ret_run,
			struct error *error);
