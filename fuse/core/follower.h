/*
 * One control connection's subscription to the feed: the folders that it follows, and the watch
 * events that it has yet to fetch. All functions are for that connection's thread, with the guard
 * unlocked.
 */
#pragma once

#include "control/watch_event.h"
#include "fuse/core/guard.h"

#define FOLLOWER_MAX_FOLDERS 4096
#define FOLLOWER_MAX_BYTES (32 * MIB) /* of queued events; the rest becomes a gap */

struct follower;

/* CONNECTION gets a wire_notify when events begin to wait. NULL when out of memory. */
struct follower *follower_new(struct guard *guard, int connection);
void follower_free(struct follower *follower);
DEFINE_SCOPED(struct follower, follower_free)

/* A folder is followed until it has been removed as often as it was added. */
int follower_add(struct follower *follower, const char *folder, bool recursive);
int follower_remove(struct follower *follower, const char *folder, bool recursive);

/* As feed_catch_up. */
int follower_catch_up(struct follower *follower);

struct queued_watch_event {
	STAILQ_ENTRY(queued_watch_event) link;
	struct watch_event watch_event;
	char texts[];
};

STAILQ_HEAD(watch_queue, queued_watch_event);

/*
 * Moves the oldest events to RET_TAKEN, as many as WIRE_BYTES can carry, for the caller to judge by
 * policy and to free. Returns how many are left; the next one to come sends a wire_notify.
 */
size_t follower_take(struct follower *follower, size_t wire_bytes, struct watch_queue *ret_taken);
void watch_queue_release(struct watch_queue *watch_queue);
