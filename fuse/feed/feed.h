/*
 * Every change to the workspace's tree, whoever made it, for as long as someone subscribes. Without
 * subscribers there is no thread, no inotify instance and no memory of the tree.
 *
 * Applied in order to the tree as it was at subscription, the events give the tree as it is: a
 * folder that comes, goes or moves has an event for everything in it. Where that cannot be kept up,
 * FEED_LOST or FEED_BLIND says so. The feed knows nothing of policy, so it tells of hidden paths.
 *
 * Inotify's own gaps remain. A write is reported under the name that it was made through, not under
 * the file's other hard links, and a write to a mapping only when the file is closed.
 *
 * The feed has one lock, which it holds around every callback. A callback may take the guard's
 * lock or its subscriber's; so nobody may hold those while calling the feed, and no callback may
 * call it. Callbacks run on the feed's thread, or on one that is calling the feed.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define FEED_MAX_SUBSCRIBERS 64
#define FEED_MAX_NAMES 4000000

enum feed_kind {
	FEED_CREATED, /* or moved in from where the subscriber does not look */
	FEED_DELETED, /* or moved out */
	FEED_MOVED,
	FEED_WRITTEN,
	FEED_ALTERED, /* a file's mode, owner, times or extended attributes */
	FEED_CLOSED,  /* after an open for writing, with no sign of a write not yet reported */
	FEED_LOST,    /* changes at or below PATH went unreported; from now on they are reported */
	FEED_BLIND,   /* changes at or below PATH may go unreported from now on */
};

struct feed_event {
	enum feed_kind kind;
	const char *path;
	const char *old_path; /* of FEED_MOVED */
	bool is_folder;
	bool replaces; /* it was moved over something, whose end has no event of its own */
	bool carried;  /* it only went along with a folder above it that was moved */
	int cause;     /* of FEED_BLIND: a negative errno for inotify_advice */
};

struct feed_subscriber {
	/*
	 * Whether to report what is in FOLDER. Asked when a folder appears or moves, but not about
	 * the root, nor about anything below a folder that was declined. NULL wants them all.
	 */
	bool (*wants)(const char *folder, void *context);
	/* Should be quick, since others wait. EVENT's strings do not outlast the call. */
	void (*take)(const struct feed_event *event, void *context);
	void *context;
};

struct feed;

/* MAY_ENTER keeps the feed out of a folder, whatever its subscribers want. NULL without memory. */
struct feed *feed_new(int root_fd, bool (*may_enter)(const char *folder, void *context),
		      void *context);

/* Every subscriber must have left. */
void feed_free(struct feed *feed);

/*
 * Walks the wanted folders, and reports every change that begins after it has returned. SUBSCRIBER
 * must stay in place. Fails with -EUSERS past the limit, or as inotify_init does.
 */
int feed_subscribe(struct feed *feed, const struct feed_subscriber *subscriber);

/* No callback runs after it has returned. Does nothing to one who has not subscribed. */
void feed_unsubscribe(struct feed *feed, const struct feed_subscriber *subscriber);

/*
 * Asks WANTS about every folder again, and tries again those that could not be watched. What newly
 * wanted folders already hold has no events.
 */
void feed_reconsider(struct feed *feed, const struct feed_subscriber *subscriber);

/*
 * On return every change that finished before the call has been delivered. Returns 0, or the cause
 * for which some folder that SUBSCRIBER wants is blind.
 */
int feed_catch_up(struct feed *feed, const struct feed_subscriber *subscriber);
