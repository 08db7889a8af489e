/*
 * What the feed has reported since the last search, about the folders that are in the inventory.
 * Whenever that may not be all, the whole inventory is doubted, and stamps decide.
 */
#pragma once

#include "fuse/feed/feed.h"
#include "fuse/index/inventory.h"

struct tracker {
	struct feed *feed;
	struct feed_subscriber subscriber;
	bool subscribed;
	bool was_blind;

	pthread_mutex_t lock; /* for the rest, which the feed's callbacks use */
	struct path_map folders;
	struct path_map items;
	bool incomplete;
};

void tracker_init(struct tracker *tracker, struct feed *feed);
void tracker_release(struct tracker *tracker);

/* Asks to hear of every folder now in the inventory, and of no other. */
int tracker_follow(struct tracker *tracker, struct inventory *inventory);

/* Doubts all that may have changed before this call. */
void tracker_deliver(struct tracker *tracker, struct inventory *inventory);
