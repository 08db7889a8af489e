/*
 * The server's one connection for the guard's watch events, and the thread that reads it. Both
 * start with the first interest, which is a folder and two callbacks. Events come in bursts: an
 * interest is settled once its own events have paused, or have gone on for long.
 *
 * Callbacks run with the hub locked, and the functions here that take an interest need that lock.
 */
#pragma once

#include <sys/queue.h>

#include "control/watch_client.h"
#include "run/workspace_view.h"
#include "shared/base/clock.h"

#define HUB_QUIET_NS (50 * NS_PER_MS)
#define HUB_MAX_BURST_NS NS_PER_SECOND

struct watch_interest {
	const char *folder;
	bool recursive;
	/* Gets every event, also those of other interests. Returns whether it kept this one. */
	bool (*take)(const struct watch_event *event, void *context);
	/* What it has taken is all that happened from SINCE_NS on. */
	void (*settle)(int64_t since_ns, void *context);
	void *context;

	/* The hub's own. */
	LIST_ENTRY(watch_interest) link;
	bool is_added;
	int64_t since_ns;
	int64_t first_ns; /* of the burst, or 0 */
	int64_t due_ns;
};

struct watch_hub {
	const struct workspace_view *view;
	pthread_t thread;
	int wake_fd; /* negative until it has started */

	pthread_mutex_t lock;
	struct watch_client client;
	LIST_HEAD(, watch_interest) interests;
	int watch_error; /* why some changes cannot be seen, or 0 */
	int failure;	 /* once the guard cannot be asked any more */
	bool stopping;
};

#define HUB_INIT(of)                                                               \
	{                                                                          \
		.view = (of), .wake_fd = -EBADF, .lock = PTHREAD_MUTEX_INITIALIZER \
	}

/* Interests that are left get no more callbacks. */
void hub_release(struct watch_hub *hub);

/* INTEREST gets every change that begins after this has returned. */
int hub_add(struct watch_hub *hub, struct watch_interest *interest);

/* Does nothing to one that is not added. */
void hub_remove(struct watch_hub *hub, struct watch_interest *interest);

/* Hands over every change that has finished, and settles INTEREST without waiting for a pause. */
int hub_flush(struct watch_hub *hub, struct watch_interest *interest);
