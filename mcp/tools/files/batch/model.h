/*
 * The workspace as a batch will have left it so far, in memory. An entry is read from the view when
 * it is first needed, from where it really is, so moving a folder takes one step here too.
 */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "mcp/tools/call.h"
#include "shared/fs/path_map.h"

#define MODEL_MAX_ENTRIES 2000000

struct model_entry {
	mode_t mode;
	int64_t size;
	int64_t data_bytes;    /* without holes */
	bool is_locked;	       /* its mode keeps this user from changing it */
	bool is_original;      /* it was there before the batch, so its loss has to be confirmed */
	bool is_listed;	       /* all that the folder holds is among its names */
	const char *real_path; /* of its content, or of what it holds; NULL if it is all new */
	const char *text;      /* new content, in place of that */
	struct path_map names;
	struct model_entry *next;
	char own_path[];
};

struct batch_model {
	struct call *call;
	struct model_entry *root;
	struct model_entry *entries;
	size_t entry_count;
};

/* Where a path leads. */
struct model_lookup {
	char path[PATH_MAX];	    /* with no link on the way */
	struct model_entry *entry;  /* NULL if nothing is there */
	struct model_entry *folder; /* the last on the way that exists; NULL for the root */
	size_t folder_length;	    /* of the part of PATH that names it */
};

/* These give a bare errno, and -E2BIG past the limit. */
int model_start(struct batch_model *model, struct call *call);
void model_release(struct batch_model *model);
#define auto_model scoped(model_release)

/* Follows the links on the way, and with FOLLOW also one at the end. */
int model_find(struct batch_model *model, const char *path, bool follow,
	       struct model_lookup *ret_lookup);

/* RET_ENTRY is NULL if FOLDER has nothing of that name. */
int model_child(struct batch_model *model, struct model_entry *folder, const char *name,
		struct model_entry **ret_entry);

/* Calls VISIT for each entry of FOLDER, until one fails. */
int model_each(struct batch_model *model, struct model_entry *folder,
	       int (*visit)(const char *name, struct model_entry *entry, void *context),
	       void *context);

/* An entry that is not in the view, and has no name yet. */
int model_new(struct batch_model *model, mode_t type, struct model_entry **ret_entry);

/* Puts ENTRY, or with NULL nothing, where LOOKUP leads, with the folders that are missing above it.
 */
int model_put(struct batch_model *model, const struct model_lookup *lookup,
	      struct model_entry *entry);

static inline bool entry_is_folder(const struct model_entry *entry)
{
	return entry && S_ISDIR(entry->mode);
}
