#include "fuse/index/tracker.h"

#include "shared/fs/file.h"

#define MAX_ITEMS 50000

struct tracked_path {
	struct path_key key;
	bool of_name;
	bool appeared;
	bool written;
};

static bool wants(const char *folder, void *context)
{
	struct tracker *tracker = context;
	HOLD(&tracker->lock);

	return path_map_get(&tracker->folders, folder);
}

static struct tracked_path *note(struct tracker *tracker, const char *path)
{
	struct tracked_path *item = tracker->items.count < MAX_ITEMS
					    ? path_map_put(&tracker->items, path, sizeof(*item))
					    : NULL;

	tracker->incomplete = tracker->incomplete || !item;
	return item;
}

static void take(const struct feed_event *event, void *context)
{
	struct tracker *tracker = context;
	HOLD(&tracker->lock);

	const bool is_write = event->kind == FEED_WRITTEN || event->kind == FEED_CLOSED;
	struct tracked_path *source = event->old_path ? note(tracker, event->old_path) : NULL;
	struct tracked_path *item = note(tracker, event->path);
	if (!item)
		return;

	if (source)
		source->of_name = true;
	item->of_name |= !is_write && event->kind != FEED_ALTERED;
	item->appeared |= event->kind == FEED_CREATED || event->kind == FEED_MOVED;
	item->written |= is_write || (source && source->written);

	/* It may have been another name for any file, and it is too late to ask which. */
	if (event->kind == FEED_DELETED && item->appeared && item->written)
		tracker->incomplete = true;
}

void tracker_init(struct tracker *tracker, struct feed *feed)
{
	*tracker = (struct tracker){ .feed = feed,
				     .subscriber = { wants, take, tracker },
				     .lock = PTHREAD_MUTEX_INITIALIZER };
}

void tracker_release(struct tracker *tracker)
{
	feed_unsubscribe(tracker->feed, &tracker->subscriber);
	path_map_clear(&tracker->folders);
	path_map_clear(&tracker->items);
}

static void swap(struct tracker *tracker, struct path_map *ours, struct path_map *other)
{
	HOLD(&tracker->lock);
	const struct path_map former = *ours;

	*ours = *other;
	*other = former;
}

int tracker_follow(struct tracker *tracker, struct inventory *inventory)
{
	auto_path_map struct path_map folders = { 0 };

	const int r = inventory_follow(inventory, &folders);
	if (r < 0)
		return r;

	swap(tracker, &tracker->folders, &folders);
	if (tracker->subscribed) {
		feed_reconsider(tracker->feed, &tracker->subscriber);
	} else if (feed_subscribe(tracker->feed, &tracker->subscriber) == 0) {
		tracker->subscribed = true;
		tracker->was_blind = false;
		inventory_doubt_all(inventory);
	}
	return 0;
}

static void deliver_item(void *record, void *context)
{
	const struct tracked_path *item = record;
	struct inventory *inventory = context;
	struct inventory_entry *entry = inventory_find(inventory, item->key.path);
	struct stat status;

	inventory_doubt(inventory, item->key.path, item->of_name);
	if (entry && item->written) {
		entry->place = 0;
		entry->distrusted = true;
	}

	/* A file that gains a name has no event under its old one. */
	if (item->appeared && inventory->root && !inventory->root->doubted &&
	    file_stat_beneath(inventory->root_fd, item->key.path, &status) == 0 &&
	    S_ISREG(status.st_mode) && status.st_nlink > 1)
		inventory_doubt_all(inventory);
}

static bool take_incomplete(struct tracker *tracker)
{
	HOLD(&tracker->lock);
	const bool incomplete = tracker->incomplete;

	tracker->incomplete = false;
	return incomplete;
}

void tracker_deliver(struct tracker *tracker, struct inventory *inventory)
{
	auto_path_map struct path_map items = { 0 };
	const bool is_blind = feed_catch_up(tracker->feed, &tracker->subscriber) < 0;

	swap(tracker, &tracker->items, &items);
	if (take_incomplete(tracker) || is_blind || tracker->was_blind)
		inventory_doubt_all(inventory);
	tracker->was_blind = is_blind;
	path_map_each(&items, deliver_item, inventory);
}
