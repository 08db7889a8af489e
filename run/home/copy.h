/*
 * A jail's copy of one of the person's files. Beside it, out of the jail's reach, is the original:
 * the file as it was when last copied. That tells who has changed what.
 *
 * - What the jail changes in its copy lasts until the person changes their file.
 * - Then theirs replaces it, and the jail's version stays as NAME~.
 * - A copy that the jail deleted, or made unreadable, comes back.
 *
 * Runs that share a copy start one at a time, and take no lock after that. Each write is a rename,
 * and the original is written last.
 */
#pragma once

#include "jail/tree/layout.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"

#define COPY_MAX_BYTES (64 * MIB)

/* The same serves for a folder of them. */
struct copy {
	const char *kept; /* the host folder that holds the copy */
	char path[PATH_MAX];
	const char *originals;
	char original[PATH_MAX];
};

/* For a jail's PLACE. -EPERM unless that is in a kept folder. */
int copy_locate(const struct layout *layout, const char *originals, const char *place,
		struct copy *ret_copy);

int copy_locate_child(const struct copy *folder, const char *name, struct copy *ret_copy);

/* Whether it was made from a file with that status, so that there is no need to read that. */
bool copy_is_current(const struct copy *copy, const struct stat *source);

/* BYTES are what the jail is to have of a file with that status. */
int copy_update(const struct copy *copy, const char *bytes, size_t length,
		const struct stat *source);

int copy_update_link(const struct copy *copy, const char *target);

/* For what the person no longer has: removes all that was copied there, and nothing else. */
void copy_forget(const struct copy *copy);

/* Visits the copies at or below, which are PLACE in the jail, that it has changed since then. */
void copy_each_changed(const struct copy *copy, const char *place, int64_t since_ns,
		       void (*visit)(const char *place, void *context), void *context);

/* The names of the originals in a folder. */
int copy_list_originals(const struct copy *folder, struct listing *ret_listing);

/* Copies of JSON files that both the person's agent and the jail's keep writing. See copy.h. */

/*
 * Keeps a login the same on both sides: renewing a token ends the old one, so a stale file would
 * log one of them out. From the jail come only new values for the keys that the person's file has,
 * since a new key could name a program to run. A file that is neither a JSON object nor one
 * bare token only goes in.
 */
int merge_login(const struct copy *copy, const char *real_path);

/* Tells which members of "projects", by their paths, the jail may have. */
typedef bool project_filter(const char *path, void *context);

/* Takes the person's changes into the copy, key by key. Nothing goes out. */
int merge_state(const struct copy *copy, const char *real_path, project_filter *is_ours,
		void *context);
