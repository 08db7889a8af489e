/* How tools change a file's content safely beside other writers. */
#pragma once

#include <limits.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "mcp/tools/call.h"
#include "shared/fs/draft.h"

/* A lock on a path among the threads of one server, granted in the order of asking. */

struct path_lock {
	const char *path;
	TAILQ_ENTRY(path_lock) link;
};

/* Returns -ECANCELED once CANCELLED is set. Either way, path_lock_release must follow. */
int path_lock_acquire(struct path_lock *path_lock, const atomic_bool *cancelled);
void path_lock_release(struct path_lock *path_lock);

/*
 * A held file is worked on without losing anyone else's change to it. Three things see to that:
 *
 * - Calls of this server take a path_lock on the path, with its links resolved.
 * - Servers exclude each other with flock, which the guard forwards to the file on disk. A waiter
 *   may get the lock of a file that has been replaced since, and then starts over.
 * - Other programs take no lock. So the guard compares the file with the one that was held, at the
 *   moment of the draft's rename; if they differ, the work starts over.
 */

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

/*
 * The argument expectedChecksum: a file's SHA-256, or its first digits. Each function does nothing
 * when EXPECTED is NULL.
 */

#define EXPECTED_ARGUMENT "expectedChecksum"

/* Both fail the call unless the content is the one that is expected. */
int expected_check_bytes(struct call *call, const char *path, const char *bytes, size_t length,
			 const char *expected);

/* Adds the block that tells what to expect next time. */
int expected_report(struct call *call, const char *bytes, size_t length, const char *expected);

/* The setting checkOnWrite. */

/* What a file held before the write. */
struct old_content {
	char *bytes;
	size_t length;
};

void old_content_release(struct old_content *old);

/* With the setting on, keeps what the file FD holds. What cannot be read counts as empty. */
void on_write_remember(const struct call *call, int fd, struct old_content *old);

/*
 * With the setting on, adds a block with the findings that a write has brought in, if there are
 * any. The write stands, so a check that fails is only mentioned there.
 */
int on_write_report(struct call *call, const char *path, const struct old_content *old,
		    const char *bytes, size_t length);

/*
 * Gives a file new content in one step: readers see the old or the new, and a failure leaves the
 * old. The mode and extended attributes are kept, and the owner where that is permitted. Other hard
 * links keep the old content.
 */

/*
 * Creates or replaces what PATH leads to, or fails the call. The last two may be NULL. OLD is
 * for on_write_report.
 */
int replace_file(struct call *call, const char *path, const char *bytes, size_t length,
		 const char *expected_checksum, struct old_content *old);

/* Replaces a file that is held. Call it last in a held_work, and return its result. */
int replace_held_file(struct call *call, const struct held_file *file, const char *bytes,
		      size_t length);

/*
 * Gives a draft, which the guard has announced, its NAME. Unless it REPLACES, an existing name is
 * -EEXIST; or, on a filesystem without RENAME_NOREPLACE, the guard's -ESTALE.
 */
int replace_rename_draft(int folder_fd, const struct draft_name *draft, const char *name,
			 bool replaces);
