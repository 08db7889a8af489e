/* Copying within the workspace: file data, one file or link, and a whole tree. */
#pragma once

#include <sys/stat.h>

#include "mcp/tools/confirm.h"
#include "mcp/tools/globs.h"
#include "mcp/tools/parallel.h"
#include "mcp/tools/walk.h"

/* What there is to copy: the size less the holes. */
static inline int64_t data_bytes(const struct stat *status)
{
	return MIN(status->st_size, status->st_blocks * S_BLKSIZE);
}

/*
 * Copies one regular file or symbolic link. The copy is made as a draft and renamed, so the
 * destination is whole or as it was, and a link there is replaced rather than written through.
 */

struct file_copy {
	const char *source; /* workspace paths, with no link before the last component */
	const char *destination;
	mode_t type;		      /* of the source: S_IFREG or S_IFLNK */
	bool replaces;		      /* otherwise an existing destination is -EEXIST */
	bool keeps_metadata;	      /* the exact mode, and the time of modification */
	struct progress_meter *meter; /* advanced by the bytes that are not holes */

	int64_t size;	     /* of the finished copy; 0 for a link */
	const char *culprit; /* the path that a failure is about */
};

/*
 * A failure is the caller's to report. Without keeps_metadata, a new file gets the source's mode
 * less the umask, and a replaced file keeps its own. Set-id bits are never copied.
 */
int file_copy_run(const struct call *call, struct file_copy *copy);

/*
 * Copies a folder with all that it holds, or one file or link, in two stages. Planning changes
 * nothing, and finds what would be lost and how much there is. Running does just what was planned:
 * it overwrites nothing that has appeared since.
 *
 * A folder merges into one that exists, and nothing is deleted. An entry that cannot be copied is
 * skipped: one that is refused, a FIFO or socket, or a folder and a file that would replace each
 * other. Such trouble with the source or destination itself fails the call, as does any that is not
 * about one entry, such as a full disk. What was copied by then stays, and each file of it is
 * whole.
 */

#define TREE_COPY_MAX_ENTRIES 1000000

struct tree_copy_item {
	char *path; /* relative; "" for the source itself */
	mode_t mode;
	bool replaces;
	bool is_made; /* a folder, by this copy */
	struct timespec modified;
};

struct tree_copy {
	/* The caller's. */
	const char *source; /* workspace paths, with no link before the last component */
	const char *destination;
	const struct globs *exclusions; /* may be NULL */
	bool keeps_metadata;		/* as for a file_copy, and on the folders that are made */
	bool only_newer;

	/* The plan. */
	struct tree_copy_item *items; /* each folder before its entries */
	size_t item_count;
	int64_t bytes;	       /* without holes */
	int64_t current_count; /* of the files that only_newer leaves alone */
	struct losses losses;
	struct skips skips; /* running adds to them */

	/* The outcome, also after a failure. Links count as files. */
	_Atomic int64_t files_copied;
	_Atomic int64_t bytes_copied;
};

int tree_copy_plan(struct call *call, struct tree_copy *copy);

/* Makes the destination's parents too. METER advances by the plan's bytes, and by 1 an item. */
int tree_copy_run(struct call *call, struct tree_copy *copy, struct progress_meter *meter);

void tree_copy_release(struct tree_copy *copy);
#define auto_tree_copy scoped(tree_copy_release)
