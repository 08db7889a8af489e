/* Applies inotify's events to the mirror. A listing may have run ahead of any of them. */
#include <dirent.h>
#include <fcntl.h>

#include "fuse/feed/internal.h"
#include "shared/base/scope.h"
#include "shared/fs/file.h"
#include "shared/text/text.h"

static bool is_of_type(const struct item *item, const struct inotify_event *event)
{
	return !item->branch == !(event->mask & IN_ISDIR);
}

static void remove_item(struct feed *feed, struct item *item, bool by_move)
{
	if (item->branch)
		announce_emptying(feed, item->branch, by_move);
	announce_item(feed, item, (struct feed_event){ .kind = FEED_DELETED });
	mirror_remove(&feed->mirror, item);
}

/* Frees the name at which something arrives, and tells whether it takes another's place. */
static bool make_room(struct feed *feed, struct branch *parent, const struct inotify_event *arrival)
{
	struct item *item = branch_find(parent, arrival->name);
	if (!item)
		return false;

	if (!is_of_type(item, arrival)) {
		remove_item(feed, item, false);
		return false;
	}
	if (item->branch)
		announce_emptying(feed, item->branch, false);
	mirror_remove(&feed->mirror, item);
	return true;
}

/*
 * An exchange is reported as a move over the other name, and then a move back from there. So when
 * such an item leaves, its name may well be still in use. Both moves come in the same drain.
 */
static void note_origin(const struct feed *feed, struct item *item, const char *origin)
{
	item->came_in = feed->drains;
	free(item->came_from);
	item->came_from = origin ? strdup(origin) : NULL;
}

static void suspect_exchange(struct feed *feed, const struct item *leaving)
{
	if (!leaving->came_from)
		return;
	leaving->parent->listed = false;
	branch_enqueue(leaving->parent, &feed->doubted);
}

static bool is_way_back(const struct feed *feed, const struct item *item,
			const struct branch *parent, const char *name)
{
	const struct item destination = { .parent = (struct branch *)parent, .name = (char *)name };
	char path[PATH_MAX];

	return item->came_from && item->came_in == feed->drains &&
	       mirror_path(&destination, path) == 0 && text_equal(path, item->came_from);
}

static void take_arrival(struct feed *feed, struct branch *parent,
			 const struct inotify_event *event)
{
	struct item *item = branch_find(parent, event->name);
	const bool was_taken = item;

	if (item && (event->mask & IN_CREATE) && is_of_type(item, event)) {
		if (item->branch && item->branch->audience)
			branch_enqueue(item->branch, &feed->doubted);
		return;
	}

	const bool replaces = make_room(feed, parent, event);

	item = settle_name(feed, parent, event->name, event->mask & IN_ISDIR);
	if (!item)
		return;
	note_origin(feed, item, was_taken ? "" : NULL);
	announce_item(feed, item, (struct feed_event){ FEED_CREATED, .replaces = replaces });
}

/* Returns false, with nothing done, where the two halves are better taken apart. */
static bool move_item(struct feed *feed, struct item *item, const struct inotify_event *arrival)
{
	struct branch *parent = mirror_find_watch(&feed->mirror, arrival->wd);
	const struct item *occupant = parent ? branch_find(parent, arrival->name) : NULL;
	const audience old_listeners = item->parent->audience;
	char old_path[PATH_MAX];

	if (!parent || !is_of_type(item, arrival) || mirror_is_within(parent->item, item) ||
	    (occupant && mirror_is_within(item, occupant)) ||
	    is_way_back(feed, item, parent, arrival->name) || mirror_path(item, old_path) < 0)
		return false;

	note_origin(feed, item, occupant ? old_path : NULL);

	const bool replaces = make_room(feed, parent, arrival);
	const int r = mirror_move(&feed->mirror, item, parent, arrival->name);
	if (r < 0)
		announce_blindness(feed, feed->mirror.root->branch, r);
	else
		announce_move(feed, item, old_path, old_listeners, replaces);
	return true;
}

/* A rename keeps its folder locked until both halves are queued, and reading takes that lock. */
static void await_rename(const struct feed *feed, const struct branch *branch)
{
	auto_close const int fd = branch_open(feed, branch, O_RDONLY);
	struct dirent64 entry;

	if (fd >= 0)
		getdents64(fd, &entry, sizeof(entry));
}

static void take_departure(struct feed *feed, struct item *item)
{
	struct inotify_event *arrival;

	if (!backlog_find_arrival(feed->backlog, &arrival)) {
		await_rename(feed, item->parent);
		backlog_fill(feed->backlog, feed->mirror.inotify_fd);
		backlog_find_arrival(feed->backlog, &arrival);
	}
	suspect_exchange(feed, item);
	if (arrival && move_item(feed, item, arrival))
		arrival->mask = 0;
	else
		remove_item(feed, item, true);
}

/* All that a write to a mapping leaves is a later time. */
static bool was_written_unheard(const struct feed *feed, const struct item *item)
{
	char path[PATH_MAX];
	struct stat status;

	return mirror_path(item, path) == 0 &&
	       file_stat_beneath(feed->root_fd, path, &status) == 0 &&
	       timespec_to_ns(status.st_ctim) > item->heard_ns &&
	       timespec_to_ns(status.st_mtim) > item->heard_ns;
}

static void take_change(struct feed *feed, struct item *item, uint32_t mask)
{
	enum feed_kind kind = mask & IN_ATTRIB ? FEED_ALTERED : FEED_CLOSED;

	if ((mask & IN_MODIFY) || (kind == FEED_CLOSED && was_written_unheard(feed, item)))
		kind = FEED_WRITTEN;
	if (kind != FEED_CLOSED)
		item->heard_ns = clock_wall_ns();
	announce_item(feed, item, (struct feed_event){ .kind = kind });
}

static void take_named(struct feed *feed, struct branch *parent, const struct inotify_event *event)
{
	struct item *item = branch_find(parent, event->name);

	if (event->mask & (IN_CREATE | IN_MOVED_TO))
		take_arrival(feed, parent, event);
	else if (!item)
		return;
	else if (event->mask & IN_MOVED_FROM)
		take_departure(feed, item);
	else if (event->mask & IN_DELETE)
		remove_item(feed, item, false);
	else if (!item->branch)
		take_change(feed, item, event->mask);
	else if (item->branch->audience) /* a new mode may have opened the way */
		settle_audiences(feed, item->branch, 0);
}

/* The watches stay, since to remove each would queue an event, and could overflow again. */
static void start_over(struct feed *feed)
{
	struct mirror *mirror = &feed->mirror;
	const int inotify_fd = take_fd(&mirror->inotify_fd);

	mirror_vacate(mirror, mirror->root->branch);
	mirror->inotify_fd = inotify_fd;
	backlog_discard(feed->backlog, inotify_fd);

	branch_enqueue(mirror->root->branch, &feed->doubted);
	settle_folders(feed, false);
	announce(feed, feed->everyone, &(struct feed_event){ FEED_LOST, "", .is_folder = true });
}

static void take_event(struct feed *feed, const struct inotify_event *event)
{
	struct branch *branch = mirror_find_watch(&feed->mirror, event->wd);

	if (!branch && !(event->mask & IN_IGNORED)) {
		inotify_rm_watch(feed->mirror.inotify_fd, event->wd);
	} else if (branch && (event->mask & IN_IGNORED)) {
		/* Removed, which its parent will report; or unmounted, which nothing else will. */
		mirror_set_watch(&feed->mirror, branch, 0);
		branch_enqueue(branch, &feed->doubted);
	} else if (branch && event->len) {
		take_named(feed, branch, event);
	}
}

/* What comes meanwhile waits for the next drain, or a busy writer would never let this one end. */
bool intake_drain(struct feed *feed)
{
	struct backlog *backlog = feed->backlog;
	const int inotify_fd = feed->mirror.inotify_fd;
	const size_t owed = backlog_count_bytes(backlog, inotify_fd);

	/* The last drain may have ended between the two moves of an exchange. */
	feed->drains += !backlog_current(backlog);
	for (size_t done = 0;
	     done < owed && (backlog_current(backlog) || backlog_fill(backlog, inotify_fd));
	     done += backlog_pass(backlog)) {
		const struct inotify_event *event = backlog_current(backlog);

		if (event->mask & IN_Q_OVERFLOW) {
			start_over(feed);
			break;
		}
		if (event->mask)
			take_event(feed, event);
	}
	return owed > 0;
}
