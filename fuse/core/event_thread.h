/*
 * The thread that makes the replayer's system calls in the view (see event_replayer.h).
 *
 * A thread that waits for a FUSE reply is deaf to SIGKILL. If it shared the guard's descriptors, it
 * would keep /dev/fuse open after a kill, and so wait for ever. It has a table of its own instead,
 * and may therefore use nothing of the guard's but memory.
 *
 * Its calls would do real harm anywhere but in this view. So each time that it opens the view, it
 * first looks up a name which only this guard knows, and only for this thread.
 */
#pragma once

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "shared/fs/draft.h"

/* The name in the private folder under which the subject of IN_DELETE_SELF is found. */
#define EVENT_LOST_NAME "lost"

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

/* Give one of MOUNTPOINT, which is held open only while there is work, and VIEW_FD. */
int event_thread_start(struct event_thread *self, const char *mountpoint, int view_fd);

/* Requests must still be served. */
void event_thread_stop(struct event_thread *self);

/* The thread must be idle. */
void event_thread_submit(struct event_thread *self, const struct event_job *job);

/* Returns whether the thread is idle by DEADLINE_NS. */
bool event_thread_await(struct event_thread *self, int64_t deadline_ns);

/* Keeps the thread out of the view for a moment, so that this can be unmounted. */
void event_thread_pause(struct event_thread *self);
