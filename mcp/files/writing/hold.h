/*
 * Work on a file that loses nobody else's change to it. Three things see to that:
 *
 * - Calls of this server take turns, by the path with its links resolved (turn.h).
 * - Servers exclude each other with flock, which the guard forwards to the file on disk. A waiter
 *   may get the lock of a file that has been replaced since, and then starts over.
 * - Other programs take no lock. So the guard compares the file with the one that was held, at the
 *   moment of the draft's rename; if they differ, the work starts over.
 */
#pragma once

#include <limits.h>

#include "mcp/call.h"
#include "shared/fs/draft.h"

enum hold_purpose {
	HOLD_TO_OVERWRITE, /* what the file holds does not matter */
	HOLD_TO_REVISE,	   /* open for reading; any change to it starts the work over */
	HOLD_TO_APPEND,	   /* open for appending */
};

struct held_file {
	char path[PATH_MAX]; /* with no link in it */
	int fd;		     /* -ENOENT when there is no such file yet */
	struct stat status;
	struct draft_name draft;
};

/* Fails the call, or returns a bare errno about the file. -ESTALE has it run again. */
typedef int held_work(struct call *call, const struct held_file *file, void *context);

/* Does WORK on what PATH leads to, or fails the call. WORK must not hold a file itself. */
int hold_file(struct call *call, const char *path, enum hold_purpose purpose, held_work *work,
	      void *context);

static inline bool held_file_exists(const struct held_file *file)
{
	return file->fd >= 0;
}
