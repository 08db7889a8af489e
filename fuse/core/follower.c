/* The folders that an MCP server watches, and its queue of watch events. */
#include "fuse/core/follower.h"

#include "control/wire.h"
#include "fuse/core/guard.h"
#include "shared/text/text.h"

struct follower {
	struct guard *guard;
	struct feed_subscriber subscriber;
	int connection;
	bool subscribed;
	unsigned policy_epoch; /* under which the feed last asked about every folder */

	pthread_mutex_t lock; /* guards the rest */
	struct path_map flat;
	struct path_map recursive;
	struct watch_queue waiting;
	const struct queued_watch_event *latest; /* the last of them */
	size_t count;
	size_t bytes;
	bool overflowed;
	bool has_rung;
};

struct followed_folder {
	struct path_key key;
	size_t count;
};

static bool is_followed(struct follower *follower, const char *folder)
{
	HOLD(&follower->lock);

	return path_map_any_within(&follower->flat, folder) ||
	       path_map_any_within(&follower->recursive, folder) ||
	       path_map_nearest(&follower->recursive, folder);
}

static bool wants(const char *folder, void *context)
{
	struct follower *follower = context;

	if (!is_followed(follower, folder))
		return false;

	HOLD(&follower->guard->lock);
	return guard_can_list(follower->guard, folder);
}

static size_t size_of(const struct watch_event *watch_event)
{
	return sizeof(struct queued_watch_event) + watch_event_text_bytes(watch_event);
}

static bool append(struct follower *follower, const struct watch_event *watch_event)
{
	ASSERT_HELD(&follower->lock);

	struct queued_watch_event *queued = malloc(size_of(watch_event));
	if (!queued)
		return false;

	queued->watch_event = watch_event_copy(watch_event, queued->texts);
	STAILQ_INSERT_TAIL(&follower->waiting, queued, link);
	follower->latest = queued;
	follower->count++;
	follower->bytes += size_of(watch_event);
	return true;
}

static bool repeats(const struct queued_watch_event *latest, const struct watch_event *watch_event)
{
	return latest && latest->watch_event.kind == WATCH_EVENT_MODIFY &&
	       watch_event->kind == WATCH_EVENT_MODIFY &&
	       text_equal(latest->watch_event.path, watch_event->path);
}

/* A hidden event that was dropped only on its way out would still ring, and fill the queue. */
static bool is_visible(struct guard *guard, const struct feed_event *event)
{
	HOLD(&guard->lock);

	return guard_shows(guard, event->path, event->is_folder) ||
	       (event->old_path && guard_shows(guard, event->old_path, event->is_folder));
}

static void take(const struct feed_event *event, void *context)
{
	static const enum watch_event_kind kinds[] = {
		[FEED_CREATED] = WATCH_EVENT_CREATE, [FEED_DELETED] = WATCH_EVENT_DELETE,
		[FEED_MOVED] = WATCH_EVENT_RENAME,   [FEED_WRITTEN] = WATCH_EVENT_MODIFY,
		[FEED_ALTERED] = WATCH_EVENT_MODIFY, [FEED_LOST] = WATCH_EVENT_GAP,
		[FEED_BLIND] = WATCH_EVENT_GAP,
	};
	struct follower *follower = context;

	if (event->kind == FEED_CLOSED || !is_visible(follower->guard, event))
		return;

	const struct watch_event watch_event = {
		.kind = kinds[event->kind],
		.path = event->path,
		.old_path = event->old_path,
		.is_folder = event->is_folder,
		.replaces = event->replaces,
		.carried = event->carried,
		.time_us = clock_wall_ns() / NS_PER_US,
	};
	HOLD(&follower->lock);

	if (follower->overflowed || repeats(follower->latest, &watch_event))
		return;
	follower->overflowed =
		follower->bytes >= FOLLOWER_MAX_BYTES || !append(follower, &watch_event);
	if (!follower->has_rung)
		follower->has_rung = wire_notify(follower->connection) == 0;
}

struct follower *follower_new(struct guard *guard, int connection)
{
	struct follower *follower = malloc(sizeof(*follower));

	if (follower)
		*follower = (struct follower){
			.guard = guard,
			.subscriber = { wants, take, follower },
			.connection = connection,
			.lock = PTHREAD_MUTEX_INITIALIZER,
			.waiting = STAILQ_HEAD_INITIALIZER(follower->waiting),
		};
	return follower;
}

void watch_queue_release(struct watch_queue *watch_queue)
{
	for (struct queued_watch_event *queued = STAILQ_FIRST(watch_queue), *next; queued;
	     queued = next) {
		next = STAILQ_NEXT(queued, link);
		free(queued);
	}
}

void follower_free(struct follower *follower)
{
	feed_unsubscribe(follower->guard->feed, &follower->subscriber);
	watch_queue_release(&follower->waiting);
	path_map_clear(&follower->flat);
	path_map_clear(&follower->recursive);
	free(follower);
}

/* Returns 1 if that changes which folders are followed. */
static int count_interest(struct follower *follower, const char *folder, bool recursive, bool adds)
{
	struct path_map *map = recursive ? &follower->recursive : &follower->flat;
	HOLD(&follower->lock);
	struct followed_folder *interest = path_map_get(map, folder);

	if (!adds && !interest)
		return -ENOENT;
	if (!adds && --interest->count > 0)
		return 0;
	if (!adds) {
		path_map_remove(map, interest);
		return 1;
	}

	if (!interest && map->count >= FOLLOWER_MAX_FOLDERS)
		return -E2BIG;
	interest = path_map_put(map, folder, sizeof(*interest));
	return interest ? ++interest->count == 1 : -ENOMEM;
}

static unsigned current_epoch(struct guard *guard)
{
	HOLD(&guard->lock);

	policy_refresh(guard->policy);
	return policy_epoch(guard->policy);
}

/* Only this thread changes the maps, so it needs no lock to read them. */
static int tell_feed(struct follower *follower)
{
	struct feed *feed = follower->guard->feed;
	const bool follows = follower->flat.count || follower->recursive.count;
	int r = 0;

	follower->policy_epoch = current_epoch(follower->guard);
	if (!follows)
		feed_unsubscribe(feed, &follower->subscriber);
	else if (follower->subscribed)
		feed_reconsider(feed, &follower->subscriber);
	else
		r = feed_subscribe(feed, &follower->subscriber);
	follower->subscribed = follows && r == 0;
	return r;
}

int follower_add(struct follower *follower, const char *folder, bool recursive)
{
	int r = count_interest(follower, folder, recursive, true);

	if (r > 0 && (r = tell_feed(follower)) < 0)
		count_interest(follower, folder, recursive, false);
	return r;
}

int follower_remove(struct follower *follower, const char *folder, bool recursive)
{
	const int r = count_interest(follower, folder, recursive, false);

	return r > 0 ? tell_feed(follower) : r;
}

int follower_catch_up(struct follower *follower)
{
	if (!follower->subscribed)
		return 0;
	/* A folder that was closed because a protected link led there may have opened. */
	if (follower->policy_epoch != current_epoch(follower->guard))
		tell_feed(follower);
	return feed_catch_up(follower->guard->feed, &follower->subscriber);
}

size_t follower_take(struct follower *follower, size_t wire_bytes, struct watch_queue *ret_taken)
{
	const struct watch_event gap = { WATCH_EVENT_GAP, "", .is_folder = true };
	HOLD(&follower->lock);

	if (follower->overflowed)
		follower->overflowed = !append(follower, &gap);

	for (struct queued_watch_event *first;
	     (first = STAILQ_FIRST(&follower->waiting)) &&
	     watch_event_wire_bytes(&first->watch_event) <= wire_bytes;) {
		wire_bytes -= watch_event_wire_bytes(&first->watch_event);
		follower->bytes -= size_of(&first->watch_event);
		follower->count--;
		STAILQ_REMOVE_HEAD(&follower->waiting, link);
		STAILQ_INSERT_TAIL(ret_taken, first, link);
	}
	if (follower->count == 0)
		follower->latest = NULL;
	follower->has_rung = false;
	return follower->count;
}
