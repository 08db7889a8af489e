/*
 * The workspace as a batch will have left it so far, in memory. An entry is read from the view when
 * it is first needed, from where it really is, so moving a folder takes one step here too.
 */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "mcp/call.h"
#include "shared/fs/path_map.h"

#define SKETCH_MAX_ENTRIES 2000000

struct entry {
	mode_t mode;
	int64_t size;
	int64_t data_bytes;    /* without holes */
	bool is_locked;	       /* its mode keeps this user from changing it */
	bool is_original;      /* it was there before the batch, so its loss has to be confirmed */
	bool is_listed;	       /* all that the folder holds is among its names */
	const char *real_path; /* of its content, or of what it holds; NULL if it is all new */
	const char *text;      /* new content, in place of that */
	struct path_map names;
	struct entry *next;
	char own_path[];
};

struct sketch {
	struct call *call;
	struct entry *root;
	struct entry *entries;
	size_t entry_count;
};

/* Where a path leads. */
struct spot {
	char path[PATH_MAX];  /* with no link on the way */
	struct entry *entry;  /* NULL if nothing is there */
	struct entry *folder; /* the last on the way that exists; NULL for the root */
	size_t folder_length; /* of the part of PATH that names it */
};

/* These give a bare errno, and -E2BIG past the limit. */
int sketch_start(struct sketch *sketch, struct call *call);
void sketch_release(struct sketch *sketch);
#define auto_sketch scoped(sketch_release)

/* Follows the links on the way, and with FOLLOW also one at the end. */
int sketch_find(struct sketch *sketch, const char *path, bool follow, struct spot *ret_spot);

/* RET_ENTRY is NULL if FOLDER has nothing of that name. */
int sketch_child(struct sketch *sketch, struct entry *folder, const char *name,
		 struct entry **ret_entry);

/* Calls VISIT for each entry of FOLDER, until one fails. */
int sketch_each(struct sketch *sketch, struct entry *folder,
		int (*visit)(const char *name, struct entry *entry, void *context), void *context);

/* An entry that is not in the view, and has no name yet. */
int sketch_new(struct sketch *sketch, mode_t type, struct entry **ret_entry);

/* ENTRY may be NULL, which frees the name. */
int sketch_name(struct entry *folder, const char *name, struct entry *entry);

/* The same at a spot, with the folders that are missing above it. */
int sketch_put(struct sketch *sketch, const struct spot *spot, struct entry *entry);

static inline bool entry_is_folder(const struct entry *entry)
{
	return entry && S_ISDIR(entry->mode);
}
