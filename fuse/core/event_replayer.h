/*
 * Lets programs that watch the view hear of changes from outside.
 *
 * The kernel raises inotify events on a FUSE mount only for system calls made in it. No
 * invalidation from the guard raises one in a folder. So a thread of the guard repeats each change
 * in the view, and fuse/ops/dispatch.c answers its requests without touching the disk, the journal
 * or the audit.
 *
 * - IN_CREATE: mknod, mkdir or symlink, after a lookup that hides the name from that thread
 * - IN_DELETE: unlink or rmdir of a placeholder, which a lookup shows to that thread alone
 * - IN_MOVE: renaming such a placeholder; only for folders, whose watches go along
 * - IN_DELETE_SELF: removing the lost node, in a private folder that nobody can watch
 * - IN_MODIFY: setting the modification time
 * - IN_ATTRIB: setting both times
 * - IN_CLOSE_WRITE: opening for writing, and closing
 *
 * Which of a name's queued events are raised is decided by what is on the disk at its turn. The
 * event_replayer functions that take the guard are for the watcher's thread, and lock it
 * themselves.
 */
#pragma once

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "fuse/core/nodes.h"
#include "shared/fs/draft.h"

/*
 * The event thread makes the replayer's system calls in the view.
 *
 * A thread that waits for a FUSE reply is deaf to SIGKILL. If it shared the guard's descriptors, it
 * would keep /dev/fuse open after a kill, and so wait for ever. It has a table of its own instead,
 * and may therefore use nothing of the guard's but memory.
 *
 * Its calls would do real harm anywhere but in this view. So each time that it opens the view, it
 * first looks up a name which only this guard knows, and only for this thread.
 */

/* The name in the private folder under which the subject of IN_DELETE_SELF is found. */
#define EVENT_LOST_NAME "lost"

struct guard;

struct event_job {
	char folder[PATH_MAX];
	char name[NAME_MAX + 1];
	uint32_t mask;		 /* the events to raise; IN_ISDIR says what is deleted */
	mode_t type;		 /* of what is created */
	char new_path[PATH_MAX]; /* with IN_MOVED_TO, where the deleted folder has gone */
};

struct event_thread {
	/* Fixed while it runs. */
	pthread_t thread;
	bool has_started;
	const char *mountpoint;
	int view_fd; /* for a view that has no mountpoint; in the thread's own table */
	struct draft_name private_folder;

	_Atomic pid_t id;      /* by which its requests are known; 0 unless it runs */
	_Atomic uint32_t step; /* IN_CREATE, or IN_DELETE for a removal or move; else 0 */

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t changed;
	struct event_job job;
	bool is_busy;
	bool is_stopping;
	bool is_in_view;
	int64_t paused_until_ns;
};

/* Ends the thread. The guard must still be serving requests. */
void event_thread_stop(struct event_thread *self);

/* Keeps the thread out of the view for a moment, so that this can be unmounted. */
void event_thread_pause(struct event_thread *self);

/* Give one of MOUNTPOINT, which is held open only while there is work, and VIEW_FD. */
int event_replayer_start(struct guard *guard, const char *mountpoint, int view_fd);

bool event_replayer_has_work(struct guard *guard);

/*
 * Replays until nothing is due, or about DEADLINE_NS. ROUND is held by whoever has queued events
 * and not yet invalidated the kernel's caches, which must come first.
 */
void event_replayer_work(struct guard *guard, pthread_mutex_t *round, int64_t deadline_ns);

/* Whether a name must stay in the kernel's cache: without it, getcwd and /proc say "deleted". */
bool event_replayer_must_keep(const struct node_name *name);

/* Whether the node's watchers are to hear that it has gone. A folder may only have moved. */
static inline bool event_replayer_is_lost(const struct node *node)
{
	return node->folder ? node->retired : node->names->former;
}
