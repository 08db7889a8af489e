/*
 * Keeps the kernel's caches true to the disk.
 *
 * Inotify reports the view's own changes too, and cannot say whose an event is. So an event is only
 * a reason to look: the watcher compares the disk with what the kernel was told, and invalidates
 * what differs. It does that without the guard's lock, since the kernel may wait for a request.
 *
 * A reply that was on its way can reach the kernel after the invalidation that it should have
 * preceded, so each one is sent again a round later.
 *
 * Between rounds it has what came from outside replayed for the view's own watchers.
 */
#pragma once

#include "fuse/core/guard.h"

struct watcher {
	struct guard *guard;
	pthread_t thread;
	int stop_fd;
	pthread_mutex_t round; /* held through a round; taken before the guard's lock */
	unsigned hiding_epoch;
	int64_t last_round_ns; /* by the clock that stamps files */
};

int watcher_start(struct watcher *watcher, struct guard *guard);

/* Requests must still be served, or an invalidation could wait forever. */
void watcher_stop(struct watcher *watcher);

/* On return the kernel has heard of every outside change that finished before the call. */
void watcher_catch_up(struct watcher *watcher);
