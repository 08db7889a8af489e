/*
 * Lets programs that watch the view hear of changes from outside.
 *
 * The kernel raises inotify events on a FUSE mount only for system calls made in it. No notice from
 * the guard raises one in a folder. So a thread of the guard repeats each change in the view, and
 * fuse/ops/replayed.c answers its requests without touching the disk, the journal or the audit.
 *
 *	IN_CREATE	 mknod, mkdir or symlink, after a lookup that hides the name from that
 *thread IN_DELETE	 unlink or rmdir of a placeholder, which a lookup shows to that thread alone
 *	IN_MOVE		 renaming such a placeholder; only for folders, whose watches go along
 *	IN_DELETE_SELF	 removing the lost node, in a private folder that nobody can watch
 *	IN_MODIFY	 setting the modification time
 *	IN_ATTRIB	 setting both times
 *	IN_CLOSE_WRITE	 opening for writing, and closing
 *
 * Which of a name's queued events are raised is decided by what is on the disk at its turn. These
 * functions are for the watcher's thread, and lock the guard themselves.
 */
#pragma once

#include "fuse/core/guard.h"

/* See event_thread_start. */
int event_replayer_start(struct guard *guard, const char *mountpoint, int view_fd);

bool event_replayer_has_work(struct guard *guard);

/*
 * Replays until nothing is due, or about DEADLINE_NS. ROUND is held by whoever has queued events
 * and not yet invalidated the kernel's caches, which must come first.
 */
void event_replayer_work(struct guard *guard, pthread_mutex_t *round, int64_t deadline_ns);

/* Whether a name must stay in the kernel's cache: without it, getcwd and /proc say "deleted". */
bool event_replayer_must_keep(const struct name *name);

/* Whether the node's watchers are to hear that it has gone. A folder may only have moved. */
static inline bool event_replayer_is_lost(const struct node *node)
{
	return node->folder ? node->retired : node->names->former;
}
