/* A run's changes, file by file, in the form that `git apply` takes. */
#pragma once

#include "journal/changes.h"
#include "shared/text/hunks.h"

struct file_patch {
	const char *old_path; /* NULL for a new file */
	const char *new_path; /* NULL for a deleted one */
	const struct history_item *old_item;
	const struct history_item *new_item;
	char *header; /* NULL where there is no patch, which CAVEAT then explains */
	struct hunks hunks;
	const char *caveat; /* NULL if it is exactly what the run did */
};

/* "added", "deleted", "modified" or "moved". */
const char *patch_change(const struct file_patch *patch);

/* What is in a .git is passed over, unless FILTER names it: git would not apply that. */
int patch_each(struct history *history, const struct path_filter *filter,
	       int (*visit)(const struct file_patch *patch, void *context), void *context,
	       struct error *error);
