/*
 * The feed's thread, which turns inotify's events into a complete account of the tree's changes.
 *
 * Events are applied to the mirror in their order, so its paths are those of the past, while a
 * folder can only be opened in the present. So a folder that appears or moves is merely queued as
 * doubted, and is settled once the events have run out: opened through a parent that is still the
 * one being watched, then watched, then listed. If another folder has taken the name meanwhile,
 * that parent has an event on its way, which queues the folder again.
 *
 * A folder's audience is the set of subscribers that hear of its entries. A folder is blind while
 * it cannot be watched or listed.
 */
#include "fuse/feed/feed.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "fuse/feed/backlog.h"
#include "fuse/feed/mirror.h"
#include "shared/base/error.h"
#include "shared/base/scope.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/inotify.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

struct feed {
	int root_fd;
	bool (*may_enter)(const char *folder, void *context);
	void *context;

	pthread_mutex_t membership; /* held while the thread may start or stop; taken first */
	pthread_t thread;
	int wake_fd;

	pthread_mutex_t lock;
	const struct feed_subscriber *subscribers[FEED_MAX_SUBSCRIBERS];
	subscriber_set everyone;
	struct mirror mirror;
	struct mirror_queue doubted;
	struct backlog *backlog;
	unsigned drains;
};

void announce(const struct feed *feed, subscriber_set listeners, const struct feed_event *event);

/* Announcing events to subscribers. */

static const struct feed_subscriber *first_of(const struct feed *feed, subscriber_set listeners)
{
	return feed->subscribers[__builtin_ctzll(listeners)];
}

void announce(const struct feed *feed, subscriber_set listeners, const struct feed_event *event)
{
	for (; listeners; listeners &= listeners - 1) {
		const struct feed_subscriber *subscriber = first_of(feed, listeners);

		subscriber->take(event, subscriber->context);
	}
}

static void announce_entry(const struct feed *feed, const struct mirror_entry *entry,
			   struct feed_event event)
{
	char path[PATH_MAX];

	event.path = path;
	event.is_folder = entry->folder;
	if (mirror_path(entry, path) == 0)
		announce(feed, entry->parent->audience, &event);
}

static void announce_blindness(struct feed *feed, struct mirror_folder *folder, int cause)
{
	char path[PATH_MAX];
	const struct feed_event event = { cause ? FEED_BLIND : FEED_LOST, path, .is_folder = true,
					  .cause = cause };

	if (cause != folder->blindness && mirror_path(folder->entry, path) == 0)
		announce(feed, folder->audience, &event);
	mirror_set_blindness(&feed->mirror, folder, cause);
}

struct emptying {
	const struct feed *feed;
	bool carried;
};

static void announce_loss(void *child, void *context)
{
	const struct emptying *emptying = context;
	const struct mirror_entry *entry = child;

	if (entry->folder)
		tree_each(entry->folder->children, announce_loss, context);
	announce_entry(emptying->feed, entry,
		       (struct feed_event){ FEED_DELETED, .carried = emptying->carried });
}

/* FEED_DELETED for all that is in a folder, the deepest first. */
static void announce_emptying(const struct feed *feed, const struct mirror_folder *folder,
			      bool carried)
{
	tree_each(folder->children, announce_loss, &(struct emptying){ feed, carried });
}

/* Those among CANDIDATES who want what is in the folder. */
static subscriber_set audience_of(const struct feed *feed, const struct mirror_folder *folder,
				  subscriber_set candidates)
{
	char path[PATH_MAX];
	subscriber_set wanting = 0;

	if (!candidates || mirror_path(folder->entry, path) < 0 ||
	    !feed->may_enter(path, feed->context))
		return 0;

	for (; candidates; candidates &= candidates - 1) {
		const struct feed_subscriber *subscriber = first_of(feed, candidates);

		if (!subscriber->wants || subscriber->wants(path, subscriber->context))
			wanting |= candidates & -candidates;
	}
	return wanting;
}

struct feed_move {
	struct feed *feed;
	char *old_path; /* of the entry in hand, or of its folder between two entries */
	subscriber_set old_listeners; /* who heard of it there */
	bool replaces;
	bool carried;
};

/* To one who hears of only one end, a move is a creation or a deletion. */
static void announce_ends(const struct feed_move *move, const struct mirror_entry *entry)
{
	char path[PATH_MAX];
	const subscriber_set before = move->old_listeners;
	const subscriber_set after = mirror_path(entry, path) == 0 ? entry->parent->audience : 0;
	struct feed_event event = { FEED_DELETED, move->old_path, .is_folder = entry->folder,
				    .carried = move->carried };

	announce(move->feed, before & ~after, &event);
	event.kind = FEED_CREATED;
	event.path = path;
	event.replaces = move->replaces;
	announce(move->feed, after & ~before, &event);
	event.kind = FEED_MOVED;
	event.old_path = move->old_path;
	announce(move->feed, before & after, &event);
}

static void carry(void *child, void *context);

static void follow(const struct feed_move *move, struct mirror_entry *entry)
{
	struct feed *feed = move->feed;
	struct mirror_folder *folder = entry->folder;

	announce_ends(move, entry);
	if (!folder)
		return;

	struct feed_move inside = { feed, move->old_path, folder->audience, .carried = true };

	folder->audience = audience_of(feed, folder, entry->parent->audience);
	tree_each(folder->children, carry, &inside);
	if (!folder->audience)
		mirror_vacate(&feed->mirror, folder);
	else if (!move->carried || !folder->listed)
		mirror_enqueue(folder, &feed->doubted);
}

static void carry(void *child, void *context)
{
	struct feed_move move = *(const struct feed_move *)context;
	struct mirror_entry *entry = child;
	const int length = path_push(move.old_path, entry->name);

	if (length < 0)
		move.old_listeners = 0;
	follow(&move, entry);
	if (length >= 0)
		move.old_path[length] = '\0';
}

/* Announces a move that the mirror has made, and asks who wants the folders in their new place. */
static void announce_move(struct feed *feed, struct mirror_entry *entry, const char *old_path,
			  subscriber_set old_listeners, bool replaces)
{
	char path[PATH_MAX];

	follow(&(struct feed_move){ feed, strcpy(path, old_path), old_listeners, replaces, false },
	       entry);
}

/* Settling doubted folders: watching them, and learning what they hold. */

#define EVENTS \
	(IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB | IN_EXCL_UNLINK)

/* Opens the folder that is being watched, or fails with -ESTALE. */
static int open_watched(const struct feed *feed, const struct mirror_folder *folder, int flags)
{
	char path[PATH_MAX];
	struct stat status;

	const int r = mirror_path(folder->entry, path);
	if (r < 0)
		return r;

	auto_close int fd = file_open_beneath(feed->root_fd, path, flags | O_DIRECTORY);
	if (fd < 0)
		return fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP ? -ESTALE : fd;
	return fstat(fd, &status) == 0 && file_id_matches(folder->id, &status) ? take_fd(&fd)
									       : -ESTALE;
}

/* Whatever folder has its name now. */
static int open_by_name(const struct feed *feed, const struct mirror_entry *entry)
{
	if (!entry->parent)
		return file_open_beneath(feed->root_fd, "", O_PATH);

	auto_close const int parent_fd = open_watched(feed, entry->parent, O_PATH);
	if (parent_fd < 0)
		return parent_fd;

	const int fd = file_open_beneath(parent_fd, entry->name, O_PATH | O_DIRECTORY);
	return fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP ? -ESTALE : fd;
}

/* Adds a name that the mirror lacks, or else declares PARENT blind and returns NULL. */
static struct mirror_entry *settle_name(struct feed *feed, struct mirror_folder *parent,
					const char *name, bool is_folder)
{
	struct mirror_entry *entry;
	const int r = mirror_add(&feed->mirror, parent, name, is_folder, &entry);

	if (r < 0) {
		parent->listed = false;
		announce_blindness(feed, parent, r);
		return NULL;
	}
	if (is_folder)
		entry->folder->audience = audience_of(feed, entry->folder, parent->audience);
	if (is_folder && entry->folder->audience)
		mirror_enqueue(entry->folder, &feed->doubted);
	return entry;
}

static int adopt_watch(struct feed *feed, struct mirror_folder *folder, int fd, int watch)
{
	const struct mirror_folder *holder = mirror_find_watch(&feed->mirror, watch);
	struct stat status;

	if (holder == folder)
		return 0;
	if (holder) {
		/* It has just been moved here, or else it is mounted in two places. */
		auto_close const int path_pair_fd = open_watched(feed, holder, O_PATH);

		return path_pair_fd < 0 ? -ESTALE : -EMLINK;
	}
	if (fstat(fd, &status) < 0)
		return last_error();

	const int blindness = folder->blindness;

	announce_emptying(feed, folder, false);
	mirror_vacate(&feed->mirror, folder);
	mirror_set_blindness(&feed->mirror, folder, blindness);
	folder->id = file_id_of(&status);
	return mirror_set_watch(&feed->mirror, folder, watch);
}

static int list(struct feed *feed, struct mirror_folder *folder, int fd, bool announcing)
{
	auto_listing struct listing listing = { 0 };
	const int r = listing_read(fd, "", &listing);
	if (r < 0)
		return r == -ENOENT ? -ESTALE : r;

	for (int i = 0; i < listing.count; i++) {
		const struct dirent *listed = listing.entries[i];
		if (mirror_find_entry(folder, listed->d_name))
			continue;

		const struct mirror_entry *entry =
			settle_name(feed, folder, listed->d_name, listed->d_type == DT_DIR);
		if (!entry)
			return folder->blindness;
		if (announcing)
			announce_entry(feed, entry, (struct feed_event){ .kind = FEED_CREATED });
	}
	folder->listed = true;
	return 0;
}

/* Watched first, so that nothing arrives unseen between the two. */
static int settle(struct feed *feed, struct mirror_folder *folder, bool announcing)
{
	auto_close const int fd = open_by_name(feed, folder->entry);
	if (fd < 0)
		return fd;

	const int watch = inotify_watch_locally(feed->mirror.inotify_fd, fd, EVENTS);
	int r = watch < 0 ? watch : adopt_watch(feed, folder, fd, watch);

	if (r == 0 && !folder->listed)
		r = list(feed, folder, fd, announcing);
	return r == 0 && inotify_is_remote(fd) ? -EREMOTE : r;
}

/* Works off the doubted folders. Those that are on the move stay doubted. */
static void settle_folders(struct feed *feed, bool announcing)
{
	struct mirror_queue moving = TAILQ_HEAD_INITIALIZER(moving);
	struct mirror_folder *folder;

	while ((folder = TAILQ_FIRST(&feed->doubted))) {
		mirror_enqueue(folder, NULL);

		const int r = settle(feed, folder, announcing);
		if (r == -ESTALE)
			mirror_enqueue(folder, &moving);
		else /* What the guard cannot read, nobody reads through it. */
			announce_blindness(feed, folder, r == -EACCES ? 0 : r);
	}
	while ((folder = TAILQ_FIRST(&moving)))
		mirror_enqueue(folder, &feed->doubted);
}

static void settle_audiences(struct feed *feed, struct mirror_folder *folder, subscriber_set asked);

struct asking {
	struct feed *feed;
	subscriber_set asked;
};

static void ask_about(void *child, void *context)
{
	const struct asking *asking = context;
	const struct mirror_entry *entry = child;
	struct mirror_folder *folder = entry->folder;

	if (!folder)
		return;

	const subscriber_set before = folder->audience;
	const subscriber_set candidates = asking->asked & entry->parent->audience;

	folder->audience =
		(before & ~asking->asked) | audience_of(asking->feed, folder, candidates);
	if (!folder->audience)
		mirror_vacate(&asking->feed->mirror, folder);
	else if ((before | folder->audience) & asking->asked)
		settle_audiences(asking->feed, folder, asking->asked);
}

/* Asks ASKED again whether they want the folders below FOLDER. */
static void settle_audiences(struct feed *feed, struct mirror_folder *folder, subscriber_set asked)
{
	if (!folder->listed)
		mirror_enqueue(folder, &feed->doubted);
	tree_each(folder->children, ask_about, &(struct asking){ feed, asked });
}

/* Applying inotify's events to the mirror. A listing may have run ahead of any of them. */

static bool is_of_type(const struct mirror_entry *entry, const struct inotify_event *event)
{
	return !entry->folder == !(event->mask & IN_ISDIR);
}

static void remove_entry(struct feed *feed, struct mirror_entry *entry, bool by_move)
{
	if (entry->folder)
		announce_emptying(feed, entry->folder, by_move);
	announce_entry(feed, entry, (struct feed_event){ .kind = FEED_DELETED });
	mirror_remove(&feed->mirror, entry);
}

/* Frees the name at which something arrives, and tells whether it takes another's place. */
static bool make_room(struct feed *feed, struct mirror_folder *parent,
		      const struct inotify_event *arrival)
{
	struct mirror_entry *entry = mirror_find_entry(parent, arrival->name);
	if (!entry)
		return false;

	if (!is_of_type(entry, arrival)) {
		remove_entry(feed, entry, false);
		return false;
	}
	if (entry->folder)
		announce_emptying(feed, entry->folder, false);
	mirror_remove(&feed->mirror, entry);
	return true;
}

/*
 * An exchange is reported as a move over the other name, and then a move back from there. So when
 * such an entry leaves, its name may well be still in use. Both moves come in the same drain.
 */
static void note_origin(const struct feed *feed, struct mirror_entry *entry, const char *origin)
{
	entry->came_in = feed->drains;
	free(entry->came_from);
	entry->came_from = origin ? strdup(origin) : NULL;
}

static void suspect_exchange(struct feed *feed, const struct mirror_entry *leaving)
{
	if (!leaving->came_from)
		return;
	leaving->parent->listed = false;
	mirror_enqueue(leaving->parent, &feed->doubted);
}

static bool is_way_back(const struct feed *feed, const struct mirror_entry *entry,
			const struct mirror_folder *parent, const char *name)
{
	const struct mirror_entry destination = { .parent = (struct mirror_folder *)parent,
						  .name = (char *)name };
	char path[PATH_MAX];

	return entry->came_from && entry->came_in == feed->drains &&
	       mirror_path(&destination, path) == 0 && text_equal(path, entry->came_from);
}

static void take_arrival(struct feed *feed, struct mirror_folder *parent,
			 const struct inotify_event *event)
{
	struct mirror_entry *entry = mirror_find_entry(parent, event->name);
	const bool was_taken = entry;

	if (entry && (event->mask & IN_CREATE) && is_of_type(entry, event)) {
		if (entry->folder && entry->folder->audience)
			mirror_enqueue(entry->folder, &feed->doubted);
		return;
	}

	const bool replaces = make_room(feed, parent, event);

	entry = settle_name(feed, parent, event->name, event->mask & IN_ISDIR);
	if (!entry)
		return;
	note_origin(feed, entry, was_taken ? "" : NULL);
	announce_entry(feed, entry, (struct feed_event){ FEED_CREATED, .replaces = replaces });
}

/* Returns false, with nothing done, where the two halves are better taken apart. */
static bool move_entry(struct feed *feed, struct mirror_entry *entry,
		       const struct inotify_event *arrival)
{
	struct mirror_folder *parent = mirror_find_watch(&feed->mirror, arrival->wd);
	const struct mirror_entry *occupant =
		parent ? mirror_find_entry(parent, arrival->name) : NULL;
	const subscriber_set old_listeners = entry->parent->audience;
	char old_path[PATH_MAX];

	if (!parent || !is_of_type(entry, arrival) || mirror_is_within(parent->entry, entry) ||
	    (occupant && mirror_is_within(entry, occupant)) ||
	    is_way_back(feed, entry, parent, arrival->name) || mirror_path(entry, old_path) < 0)
		return false;

	note_origin(feed, entry, occupant ? old_path : NULL);

	const bool replaces = make_room(feed, parent, arrival);
	const int r = mirror_move(&feed->mirror, entry, parent, arrival->name);
	if (r < 0)
		announce_blindness(feed, feed->mirror.root->folder, r);
	else
		announce_move(feed, entry, old_path, old_listeners, replaces);
	return true;
}

/* A rename keeps its folder locked until both halves are queued, and reading takes that lock. */
static void await_rename(const struct feed *feed, const struct mirror_folder *folder)
{
	auto_close const int fd = open_watched(feed, folder, O_RDONLY);
	struct dirent64 listed;

	if (fd >= 0)
		getdents64(fd, &listed, sizeof(listed));
}

static void take_departure(struct feed *feed, struct mirror_entry *entry)
{
	struct inotify_event *arrival;

	if (!backlog_find_arrival(feed->backlog, &arrival)) {
		await_rename(feed, entry->parent);
		backlog_fill(feed->backlog, feed->mirror.inotify_fd);
		backlog_find_arrival(feed->backlog, &arrival);
	}
	suspect_exchange(feed, entry);
	if (arrival && move_entry(feed, entry, arrival))
		arrival->mask = 0;
	else
		remove_entry(feed, entry, true);
}

/* All that a write to a mapping leaves is a later time. */
static bool was_written_unheard(const struct feed *feed, const struct mirror_entry *entry)
{
	char path[PATH_MAX];
	struct stat status;

	return mirror_path(entry, path) == 0 &&
	       file_stat_beneath(feed->root_fd, path, &status) == 0 &&
	       timespec_to_ns(status.st_ctim) > entry->heard_ns &&
	       timespec_to_ns(status.st_mtim) > entry->heard_ns;
}

static void take_change(struct feed *feed, struct mirror_entry *entry, uint32_t mask)
{
	enum feed_kind kind = mask & IN_ATTRIB ? FEED_ALTERED : FEED_CLOSED;

	if ((mask & IN_MODIFY) || (kind == FEED_CLOSED && was_written_unheard(feed, entry)))
		kind = FEED_WRITTEN;
	if (kind != FEED_CLOSED)
		entry->heard_ns = clock_wall_ns();
	announce_entry(feed, entry, (struct feed_event){ .kind = kind });
}

static void take_named(struct feed *feed, struct mirror_folder *parent,
		       const struct inotify_event *event)
{
	struct mirror_entry *entry = mirror_find_entry(parent, event->name);

	if (event->mask & (IN_CREATE | IN_MOVED_TO))
		take_arrival(feed, parent, event);
	else if (!entry)
		return;
	else if (event->mask & IN_MOVED_FROM)
		take_departure(feed, entry);
	else if (event->mask & IN_DELETE)
		remove_entry(feed, entry, false);
	else if (!entry->folder)
		take_change(feed, entry, event->mask);
	else if (entry->folder->audience) /* a new mode may have opened the way */
		settle_audiences(feed, entry->folder, 0);
}

/* The watches stay, since to remove each would queue an event, and could overflow again. */
static void start_over(struct feed *feed)
{
	struct mirror *mirror = &feed->mirror;
	const int inotify_fd = take_fd(&mirror->inotify_fd);

	mirror_vacate(mirror, mirror->root->folder);
	mirror->inotify_fd = inotify_fd;
	backlog_discard(feed->backlog, inotify_fd);

	mirror_enqueue(mirror->root->folder, &feed->doubted);
	settle_folders(feed, false);
	announce(feed, feed->everyone, &(struct feed_event){ FEED_LOST, "", .is_folder = true });
}

static void take_event(struct feed *feed, const struct inotify_event *event)
{
	struct mirror_folder *folder = mirror_find_watch(&feed->mirror, event->wd);

	if (!folder && !(event->mask & IN_IGNORED)) {
		inotify_rm_watch(feed->mirror.inotify_fd, event->wd);
	} else if (folder && (event->mask & IN_IGNORED)) {
		/* Removed, which its parent will report; or unmounted, which nothing else will. */
		mirror_set_watch(&feed->mirror, folder, 0);
		mirror_enqueue(folder, &feed->doubted);
	} else if (folder && event->len) {
		take_named(feed, folder, event);
	}
}

/* Applies what inotify has queued by now, and tells whether there was anything. */
/* What comes meanwhile waits for the next drain, or a busy writer would never let this one end. */
static bool intake_drain(struct feed *feed)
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

/* After a round, so that a burst costs few wake-ups. */
#define PAUSE_MS 10

/* Folders that are still on the move after this many passes wait for the next round. */
#define MAX_PASSES 16

struct feed *feed_new(int root_fd, bool (*may_enter)(const char *folder, void *context),
		      void *context)
{
	struct feed *feed = malloc(sizeof(*feed));

	if (feed)
		*feed = (struct feed){
			.root_fd = root_fd,
			.may_enter = may_enter,
			.context = context,
			.membership = PTHREAD_MUTEX_INITIALIZER,
			.lock = PTHREAD_MUTEX_INITIALIZER,
			.doubted = TAILQ_HEAD_INITIALIZER(feed->doubted),
		};
	return feed;
}

void feed_free(struct feed *feed)
{
	free(feed);
}

static void run_round(struct feed *feed)
{
	ASSERT_HELD(&feed->lock);

	if (!feed->everyone)
		return;

	intake_drain(feed);
	settle_folders(feed, true);
	for (int pass = 0; pass < MAX_PASSES && !TAILQ_EMPTY(&feed->doubted) && intake_drain(feed);
	     pass++)
		settle_folders(feed, true);

	/* Events that were read ahead no longer make inotify's descriptor readable. */
	if (backlog_current(feed->backlog))
		eventfd_write(feed->wake_fd, 1);
}

/* Returns false once nobody subscribes. */
static bool take_turn(struct feed *feed)
{
	HOLD(&feed->lock);

	eventfd_read(feed->wake_fd, &(eventfd_t){ 0 });
	run_round(feed);
	return feed->everyone;
}

static void *follow_changes(void *context)
{
	struct feed *feed = context;
	struct pollfd sources[] = {
		{ .fd = feed->wake_fd, .events = POLLIN },
		{ .fd = feed->mirror.inotify_fd, .events = POLLIN },
	};

	for (;;) {
		poll(sources, COUNT_OF(sources), -1);
		if (!take_turn(feed))
			return NULL;
		poll(NULL, 0, PAUSE_MS);
	}
}

static void release(struct feed *feed)
{
	/* First, which ends all its watches at once. */
	inotify_discard(feed->mirror.inotify_fd);
	feed->mirror.inotify_fd = -EBADF;
	if (feed->mirror.root)
		mirror_remove(&feed->mirror, take_ptr(&feed->mirror.root));
	free(take_ptr(&feed->backlog));
	close_scoped(&feed->wake_fd);
}

static int start(struct feed *feed)
{
	struct mirror *mirror = &feed->mirror;

	mirror->inotify_fd = checked(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
	feed->wake_fd = checked(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
	feed->backlog = calloc(1, sizeof(*feed->backlog));

	int r = feed->backlog ? MIN(MIN(mirror->inotify_fd, feed->wake_fd), 0) : -ENOMEM;
	if (r == 0)
		r = mirror_add(mirror, NULL, "", true, &mirror->root);
	if (r == 0)
		r = -pthread_create(&feed->thread, NULL, follow_changes, feed);
	if (r < 0)
		release(feed);
	return r;
}

/* The place of SUBSCRIBER, or with NULL a free one; -1 if there is none. */
static int place_of(const struct feed *feed, const struct feed_subscriber *subscriber)
{
	for (int place = 0; place < FEED_MAX_SUBSCRIBERS; place++)
		if (feed->subscribers[place] == subscriber)
			return place;
	return -1;
}

static subscriber_set bit_of(const struct feed *feed, const struct feed_subscriber *subscriber)
{
	const int place = place_of(feed, subscriber);

	return place < 0 ? 0 : (subscriber_set)1 << place;
}

static void ask_again(struct feed *feed, subscriber_set asked)
{
	struct mirror_folder *root = feed->mirror.root->folder;

	root->audience = feed->everyone;
	settle_audiences(feed, root, asked);
	settle_folders(feed, false);
}

static int join(struct feed *feed, const struct feed_subscriber *subscriber)
{
	HOLD(&feed->lock);
	const int place = place_of(feed, NULL);
	if (place < 0)
		return -EUSERS;

	const int r = feed->everyone ? 0 : start(feed);
	if (r < 0)
		return r;

	run_round(feed);
	feed->subscribers[place] = subscriber;
	feed->everyone |= bit_of(feed, subscriber);
	ask_again(feed, bit_of(feed, subscriber));
	return 0;
}

int feed_subscribe(struct feed *feed, const struct feed_subscriber *subscriber)
{
	HOLD(&feed->membership);

	return join(feed, subscriber);
}

/* Returns whether it was the last. */
static bool leave(struct feed *feed, const struct feed_subscriber *subscriber)
{
	HOLD(&feed->lock);
	const subscriber_set bit = bit_of(feed, subscriber);
	if (!bit)
		return false;

	feed->everyone &= ~bit;
	feed->subscribers[place_of(feed, subscriber)] = NULL;
	if (!feed->everyone)
		return true;

	feed->mirror.root->folder->audience = feed->everyone;
	settle_audiences(feed, feed->mirror.root->folder, bit);
	run_round(feed);
	return false;
}

void feed_unsubscribe(struct feed *feed, const struct feed_subscriber *subscriber)
{
	HOLD(&feed->membership);

	if (!leave(feed, subscriber))
		return;
	eventfd_write(feed->wake_fd, 1);
	pthread_join(feed->thread, NULL);
	release(feed);
}

void feed_reconsider(struct feed *feed, const struct feed_subscriber *subscriber)
{
	HOLD(&feed->lock);
	const subscriber_set bit = bit_of(feed, subscriber);

	if (!bit)
		return;
	run_round(feed);
	ask_again(feed, bit);
}

int feed_catch_up(struct feed *feed, const struct feed_subscriber *subscriber)
{
	HOLD(&feed->lock);
	const subscriber_set bit = bit_of(feed, subscriber);
	const struct mirror_folder *folder;

	if (!bit)
		return -ENOTCONN;

	run_round(feed);
	LIST_FOREACH(folder, &feed->mirror.blind, in_blind)
		if (folder->audience & bit)
			return folder->blindness;
	return 0;
}
