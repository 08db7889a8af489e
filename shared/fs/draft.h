/* A draft holds a file's next content, beside that file, until it is renamed over it. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

struct draft_name {
	char text[sizeof("wardfs-0123456789abcdef.draft")];
};

/*
 * A name holds the DEVICE of its guard's workspace, or 0. So views of one disk know each other's
 * drafts, while to a view that another is stacked on, the upper one's are ordinary files.
 */
struct draft_name draft_name_new(dev_t device);
bool draft_is_on(const char *path, dev_t device);

/* Whether the last component of PATH is a draft's name. */
bool draft_is_path(const char *path);

/* The state of a file that a draft was made from, as text, since JSON would round the numbers. */
struct draft_basis {
	char text[96];
};

/* STATUS is NULL for a missing file. Unless the content counts, any state of that inode will do. */
struct draft_basis draft_basis_of(const struct stat *status, bool content_counts);

bool draft_basis_holds(const struct draft_basis *basis, const struct stat *status);
