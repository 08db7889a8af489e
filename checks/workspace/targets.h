/* Choosing the files to check: those below the named paths, or only those that a run changed. */
#pragma once

#include "checks/workspace/access.h"
#include "checks/workspace/files.h"

struct history;

/* Both maps hold bare keys, which are workspace paths. */
struct check_targets {
	struct path_map named;
	struct path_map changed; /* only these, if it is for a run */
	bool is_for_run;
};

/* Adds a file or folder as the person typed it, which must be in WORKSPACE. */
int check_targets_add_path(struct check_targets *targets, const char *typed, const char *workspace,
			   struct error *error);

/* Narrows the targets to the files that HISTORY changed. */
int check_targets_add_changes(struct check_targets *targets, struct history *history);

/* Lists the files. What is named is taken even if it is ignored. Links are not followed. */
int check_targets_walk(const struct check_targets *targets, struct check_access *access,
		       struct checked_files *ret_files);

void check_targets_release(struct check_targets *targets);
#define auto_check_targets scoped(check_targets_release)
