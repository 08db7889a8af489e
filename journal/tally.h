/* What a run changed, in a few numbers and names. */
#pragma once

#include "journal/changes.h"

#define TALLY_PATHS 5

enum tally_kind {
	TALLY_ADDED,
	TALLY_MODIFIED,
	TALLY_DELETED,
	TALLY_MOVED, /* by its new path */
	TALLY_KINDS,
};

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

/* The same, straight from a workspace's state folder. */
int tally_load(const char *state_folder, uint64_t run, struct run_tally *ret_tally,
	       struct error *error);

/* Without what is in a .git. */
size_t tally_total(const struct run_tally *tally);
