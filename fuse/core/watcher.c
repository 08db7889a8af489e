/* Comparing the disk with what the kernel was told, one round at a time. */
#include "fuse/core/watcher.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>

#include "fuse/core/event_replayer.h"
#include "fuse/core/place.h"
#include "shared/base/array.h"
#include "shared/base/macros.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/inotify.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* The state of one round. Guarded by guard->lock. */
struct comparer {
	struct guard *guard;
	struct invalidations invalidations;
	bool lost_track;     /* events are missing, so everything has to be compared */
	bool has_overflowed; /* so the view's watchers can only be told what the comparison finds */
	int64_t since_ns;    /* when the round before began, by the clock that stamps files */

	/* Events come in runs for one folder, and for one name, which is then compared once. */
	int watch;
	int folder_fd;
	struct {
		int watch;
		uint32_t mask; /* 0 when nothing waits */
		char name[NAME_MAX + 1];
	} pending;
};

#define COMPARER_INIT(of)                                       \
	{                                                       \
		.guard = (of), .watch = -1, .folder_fd = -EBADF \
	}

#define ARRIVALS (IN_CREATE | IN_MOVED_TO)
#define WRITES (IN_MODIFY | IN_CLOSE_WRITE) /* the second is all that a mapping gives */
#define DEPARTURES (IN_DELETE | IN_MOVED_FROM)

static void drop_content(struct comparer *comparer, struct node *node)
{
	node->outdated = false;
	node->pages_trusted = false;
	invalidations_add_node(&comparer->invalidations, nodes_id(&comparer->guard->nodes, node));
}

static void drop_entry(struct comparer *comparer, const struct node *folder, const char *name)
{
	invalidations_add_entry(&comparer->invalidations, nodes_id(&comparer->guard->nodes, folder),
				folder->folder->watch, name);
}

static void drop_name(struct comparer *comparer, struct node_name *name)
{
	drop_entry(comparer, name->parent, name->text);
	drop_content(comparer, name->node);
	if (name->node->folder)
		name->node->folder->was_entered = false;
	name->node->doubted_round = comparer->guard->nodes.round + 1;
	name_detach(&comparer->guard->nodes, name);
}

/* Negative where the folder has moved or gone, which leaves none of its names good. */
static int folder_fd(struct comparer *comparer, const struct node *folder)
{
	char path[PATH_MAX];
	struct stat status;

	if (comparer->watch == folder->folder->watch)
		return comparer->folder_fd;

	auto_close int fd = node_path(folder, path);
	if (fd == 0)
		fd = file_open_beneath(comparer->guard->root_fd, path, O_PATH | O_DIRECTORY);
	const bool found = fd >= 0 && fstat(fd, &status) == 0 && node_is(folder, &status);

	close_scoped(&comparer->folder_fd);
	comparer->folder_fd = found ? take_fd(&fd) : -ESTALE;
	comparer->watch = folder->folder->watch;
	return comparer->folder_fd;
}

static void compare_file(struct comparer *comparer, struct node *folder, const char *text,
			 uint32_t mask, const struct stat *status)
{
	struct nodes *nodes = &comparer->guard->nodes;
	const enum protection last =
		S_ISDIR(status->st_mode) ? PROTECTION_NONE : PROTECTION_BLOCKED;

	for (enum protection protection = PROTECTION_NONE; protection <= last; protection++) {
		struct node *node = nodes_find(nodes, status, protection);
		if (!node)
			continue;

		/* A write sets the stamp before its data is in, so one that is not ours always
		 * counts. */
		const bool written = (mask & WRITES) && node->own_round != nodes->round;
		if (node->outdated ||
		    (!node->writers && (written || !stamp_matches(node->told, status))))
			drop_content(comparer, node);
		/* It was renamed from outside, and processes may stand in it or have it open. */
		if (node->names && node->names->former &&
		    (node->folder || !LIST_EMPTY(&node->handles)))
			name_attach(nodes, folder, text, node);
	}
}

/* Whether the events in MASK, on the file of NODE, came of a change from outside. */
static bool is_from_outside(const struct guard *guard, const struct node *folder, const char *text,
			    const struct node *node, uint32_t mask)
{
	if (event_queue_had_own(&guard->events, folder, text))
		return false;
	if (!node)
		return true;
	if (node->writers || node->own_round == guard->nodes.round)
		return false;
	/* The guard's own close of a file can come any number of rounds late. */
	return mask != IN_CLOSE_WRITE || node->awaits_close ||
	       event_queue_has(&guard->events, folder, text);
}

/* Tells the view's watchers of a change to the file itself. NODE is NULL if it has none. */
static void queue_change(struct comparer *comparer, struct node *folder, const char *text,
			 struct node *node, uint32_t mask, const struct stat *status)
{
	struct guard *guard = comparer->guard;
	const bool differs =
		node && !node->folder &&
		(node->changed_outside || (!node->writers && !stamp_matches(node->told, status)));

	mask &= S_ISDIR(status->st_mode) ? IN_ATTRIB : WRITES | IN_ATTRIB;
	if (differs && comparer->has_overflowed)
		mask |= WRITES;
	if (!mask || !(differs || is_from_outside(guard, folder, text, node, mask)))
		return;

	event_queue_add(&guard->events, folder, text, mask, 0);
	if (node)
		node->changed_outside = false;
}

/* Tells them of a name that has come, gone or been replaced, if inotify has lost that. */
static void queue_unreported(struct comparer *comparer, struct node *folder, const char *text,
			     const struct node_name *lost, const struct stat *status)
{
	uint32_t mask = 0;

	if (lost)
		mask |= IN_DELETE | (lost->node->folder ? IN_ISDIR : 0);
	if (status && (lost || timespec_to_ns(status->st_ctim) >= comparer->since_ns))
		mask |= EVENTS_OF_NEW_FILE;
	if (mask && comparer->has_overflowed)
		event_queue_add(&comparer->guard->events, folder, text, mask, 0);
}

static void compare_name(struct comparer *comparer, struct node *folder, const char *text,
			 uint32_t mask)
{
	const int fd = folder_fd(comparer, folder);
	struct node_name *name = name_find(folder, text);
	struct stat status;

	if (!name && !(mask & ~DEPARTURES))
		return;

	const bool exists = fd >= 0 && fstatat(fd, text, &status, AT_SYMLINK_NOFOLLOW) == 0;
	if (name && !exists && name->node->mount_point)
		return;

	const bool is_known = exists && name && node_is(name->node, &status);
	if (exists)
		queue_change(comparer, folder, text, is_known ? name->node : NULL, mask, &status);
	if (!name && !(mask & ARRIVALS))
		return;

	if (!is_known)
		queue_unreported(comparer, folder, text, name, exists ? &status : NULL);
	if (name && !is_known) {
		event_queue_add_loss(&comparer->guard->events, name->node);
		drop_name(comparer, name);
	} else if (!name && (exists || fd < 0)) {
		drop_entry(comparer, folder, text); /* the kernel may believe it missing */
	}
	if (exists)
		compare_file(comparer, folder, text, mask, &status);
}

/* Names are copied out first, since comparing one may detach or free others. */
static void collect_name(void *text, void *names)
{
	invalidations_add_entry(names, 0, 0, text);
}

static bool is_hidden(const struct comparer *comparer, const char *folder,
		      const struct node_name *name)
{
	char path[PATH_MAX];

	if (path_join(path, folder, name->text) < 0)
		return false;

	struct policy *policy = comparer->guard->policy;
	const struct subject subject = policy_subject(policy, path, name->node->folder, NULL);
	return rule_protection(policy_judge(policy, &subject).rule) == PROTECTION_HIDDEN;
}

static void compare_folder(struct comparer *comparer, struct node *folder)
{
	auto_listing struct listing listing = { 0 };
	struct invalidations known = { 0 };
	char path[PATH_MAX];

	node_path(folder, path);
	tree_each(folder->folder->children, collect_name, &known);
	for (size_t i = 0; i < known.count; i++) {
		struct node_name *name = name_find(folder, known.items[i].name);

		if (name && is_hidden(comparer, path, name))
			drop_name(comparer, name);
		else
			compare_name(comparer, folder, known.items[i].name, 0);
	}
	comparer->invalidations.incomplete |= known.incomplete;
	invalidations_release(&known);

	listing_read(comparer->guard->root_fd, path, &listing);
	for (int i = 0; i < listing.count; i++)
		if (!name_find(folder, listing.entries[i]->d_name))
			compare_name(comparer, folder, listing.entries[i]->d_name, IN_CREATE);
	drop_content(comparer, folder);
}

/* The folder is gone, though its inode number may be in use again. */
static void retire_folder(struct comparer *comparer, struct node *folder)
{
	if (folder->names)
		event_queue_add_loss(&comparer->guard->events, folder);
	if (folder->names && !folder->names->former)
		drop_name(comparer, folder->names);
	drop_content(comparer, folder);
	nodes_retire(&comparer->guard->nodes, folder);
}

static void compare_folder_itself(struct comparer *comparer, struct node *folder, uint32_t mask)
{
	if (mask & IN_IGNORED)
		retire_folder(comparer, folder);
	/* The kernel checks no permissions on its way through cached names. */
	else if (folder_fd(comparer, folder) >= 0 &&
		 faccessat(comparer->folder_fd, ".", X_OK, 0) < 0)
		compare_folder(comparer, folder);
	else
		drop_content(comparer, folder);
}

static void compare_pending(struct comparer *comparer)
{
	struct nodes *nodes = &comparer->guard->nodes;
	const uint32_t mask = comparer->pending.mask;
	struct node *folder = mask ? nodes_find_watched(nodes, comparer->pending.watch) : NULL;

	comparer->pending.mask = 0;
	if (!folder)
		return;

	folder->holds++;
	if (*comparer->pending.name)
		compare_name(comparer, folder, comparer->pending.name, mask);
	else
		compare_folder_itself(comparer, folder, mask);
	if (mask & (ARRIVALS | DEPARTURES))
		drop_content(comparer, folder);
	nodes_unhold(nodes, folder);
}

/* Tells the view's watchers of a name that has come or gone. A move counts as both. */
static void queue_naming(struct guard *guard, const struct inotify_event *event)
{
	struct node *folder = nodes_find_watched(&guard->nodes, event->wd);
	uint32_t mask = IN_CREATE;

	if (!folder || event_queue_take_own(&guard->events, folder, event->name))
		return;
	if (event->mask & DEPARTURES)
		mask = IN_DELETE | (event->mask & IN_ISDIR);
	if (event->mask & IN_MOVED_TO)
		mask = EVENTS_OF_NEW_FILE;
	event_queue_add(&guard->events, folder, event->name, mask, 0);
	if (event->mask & IN_ISDIR)
		event_queue_note_move(&guard->events, folder, event->name, event->cookie);
}

static void compare_event(struct comparer *comparer, const struct inotify_event *event)
{
	const char *name = event->len ? event->name : "";

	if (event->wd != comparer->pending.watch || !text_equal(name, comparer->pending.name))
		compare_pending(comparer);

	if (event->mask & (ARRIVALS | DEPARTURES))
		queue_naming(comparer->guard, event);
	if (event->mask & IN_Q_OVERFLOW)
		comparer->lost_track = comparer->has_overflowed = true;
	comparer->pending.watch = event->wd;
	comparer->pending.mask |= event->mask;
	text_copy(comparer->pending.name, sizeof(comparer->pending.name), name);
}

static void collect_watch(void *folder, void *watches)
{
	invalidations_add_entry(watches, 0, ((const struct node *)folder)->folder->watch, "");
}

static void compare_everything(struct comparer *comparer)
{
	struct nodes *nodes = &comparer->guard->nodes;
	struct invalidations watches = { 0 };

	tree_each(nodes->by_watch, collect_watch, &watches);
	for (size_t i = 0; i < watches.count; i++) {
		struct node *folder = nodes_find_watched(nodes, watches.items[i].watch);
		if (!folder)
			continue;

		const int fd = folder_fd(comparer, folder);
		folder->holds++;
		compare_folder(comparer, folder);
		if (fd >= 0 && !nodes_watch(nodes, folder, fd))
			retire_folder(comparer, folder);
		nodes_unhold(nodes, folder);
	}
	comparer->invalidations.incomplete |= watches.incomplete;
	invalidations_release(&watches);
}

/* Ends the round. Leaves only the invalidations to be released. */
static void compare_finish(struct comparer *comparer)
{
	ASSERT_HELD(&comparer->guard->lock);

	compare_pending(comparer);
	comparer->guard->nodes.round++;
	event_queue_end_round(&comparer->guard->events);
	if (comparer->lost_track)
		compare_everything(comparer);
	close_scoped(&comparer->folder_fd);
}

/* Lets a burst gather, so that each file in it is looked at once. */
#define PAUSE_NS (10 * NS_PER_MS)

static void repeat(struct comparer *comparer, const struct invalidations *earlier)
{
	const struct nodes *nodes = &comparer->guard->nodes;

	for (size_t i = 0; i < earlier->count; i++) {
		const struct invalidation *invalidation = &earlier->items[i];
		const struct node *folder =
			invalidation->name ? nodes_find_watched(nodes, invalidation->watch) : NULL;

		if (!invalidation->name)
			invalidations_add_node(&comparer->invalidations, invalidation->node);
		/* A name that was looked up since is good, and someone may be standing in it. */
		else if (folder && !name_find(folder, invalidation->name))
			invalidations_add_entry(&comparer->invalidations, invalidation->node,
						invalidation->watch, invalidation->name);
	}
}

static void take_event(const struct inotify_event *event, void *comparer)
{
	compare_event(comparer, event);
}

static void defer(struct guard *guard, const struct invalidations *invalidations, size_t first)
{
	for (size_t i = first; i < invalidations->count; i++) {
		const struct invalidation *invalidation = &invalidations->items[i];

		if (invalidation->name)
			invalidations_add_entry(&guard->deferred, invalidation->node,
						invalidation->watch, invalidation->name);
		else
			invalidations_add_node(&guard->deferred, invalidation->node);
	}
	guard->deferred.incomplete |= invalidations->incomplete;
	if (invalidations->count > first || invalidations->incomplete)
		eventfd_write(guard->invalidations_fd, 1);
}

static void run_round(struct watcher *watcher, bool repeating)
{
	struct guard *guard = watcher->guard;
	struct comparer comparer = COMPARER_INIT(guard);
	HOLD(&watcher->round);

	guard_lock(guard);
	comparer.since_ns = watcher->last_round_ns;
	watcher->last_round_ns = clock_ns(CLOCK_REALTIME_COARSE);
	last_folder_drop(&guard->last_folder);
	policy_refresh(guard->policy);
	comparer.lost_track = watcher->hiding_epoch != policy_hiding_epoch(guard->policy);
	watcher->hiding_epoch = policy_hiding_epoch(guard->policy);
	if (repeating) {
		eventfd_read(guard->invalidations_fd, &(eventfd_t){ 0 });
		repeat(&comparer, &guard->deferred);
		comparer.lost_track |= guard->deferred.incomplete;
		invalidations_release(&guard->deferred);
	}

	const size_t repeated = comparer.invalidations.count;
	if (guard->nodes.inotify_fd >= 0)
		inotify_drain(guard->nodes.inotify_fd, take_event, &comparer);
	compare_finish(&comparer);
	defer(guard, &comparer.invalidations, repeated);
	guard_unlock(guard);

	invalidations_send(&comparer.invalidations, guard->session);
	invalidations_release(&comparer.invalidations);
}

void watcher_catch_up(struct watcher *watcher)
{
	run_round(watcher, false);
}

static void *watch(void *context)
{
	struct watcher *watcher = context;
	struct guard *guard = watcher->guard;
	struct pollfd sources[] = {
		{ .fd = watcher->stop_fd, .events = POLLIN },
		{ .fd = guard->nodes.inotify_fd, .events = POLLIN },
		{ .fd = policy_change_fd(guard->policy), .events = POLLIN },
		{ .fd = guard->invalidations_fd, .events = POLLIN },
	};

	for (;;) {
		if (!event_replayer_has_work(guard))
			poll(sources, COUNT_OF(sources), -1);

		const int64_t end_ns = clock_monotonic_ns() + PAUSE_NS;
		event_replayer_work(guard, &watcher->round, end_ns);

		const struct timespec rest =
			timespec_from_ns(MAX(end_ns - clock_monotonic_ns(), 0));
		if (ppoll(sources, 1, &rest, NULL) > 0)
			return NULL;
		run_round(watcher, true);
	}
}

int watcher_start(struct watcher *watcher, struct guard *guard)
{
	auto_close int stop_fd = checked(eventfd(0, EFD_CLOEXEC));
	if (stop_fd < 0)
		return stop_fd;

	*watcher = (struct watcher){
		.guard = guard,
		.stop_fd = stop_fd,
		.round = PTHREAD_MUTEX_INITIALIZER,
		.hiding_epoch = policy_hiding_epoch(guard->policy),
		.last_round_ns = clock_ns(CLOCK_REALTIME_COARSE),
	};
	const int r = -pthread_create(&watcher->thread, NULL, watch, watcher);
	if (r < 0)
		watcher->guard = NULL;
	else
		take_fd(&stop_fd);
	return r;
}

void watcher_stop(struct watcher *watcher)
{
	if (!watcher->guard)
		return;

	eventfd_write(watcher->stop_fd, 1);
	pthread_join(watcher->thread, NULL);
	close(watcher->stop_fd);
}
