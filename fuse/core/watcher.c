#include "fuse/core/watcher.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "fuse/core/compare.h"
#include "fuse/core/event_replayer.h"
#include "shared/fs/inotify.h"

/* Lets a burst gather, so that each file in it is looked at once. */
#define PAUSE_NS (10 * NS_PER_MS)

static void repeat(struct comparer *comparer, const struct notices *earlier)
{
	const struct nodes *nodes = &comparer->guard->nodes;

	for (size_t i = 0; i < earlier->count; i++) {
		const struct notice *notice = &earlier->items[i];
		const struct node *folder =
			notice->name ? nodes_find_watched(nodes, notice->watch) : NULL;

		if (!notice->name)
			notices_add_node(&comparer->notices, notice->node);
		/* A name that was looked up since is good, and someone may be standing in it. */
		else if (folder && !name_find(folder, notice->name))
			notices_add_entry(&comparer->notices, notice->node, notice->watch,
					  notice->name);
	}
}

static void take_event(const struct inotify_event *event, void *comparer)
{
	compare_event(comparer, event);
}

static void defer(struct guard *guard, const struct notices *notices, size_t first)
{
	for (size_t i = first; i < notices->count; i++) {
		const struct notice *notice = &notices->items[i];

		if (notice->name)
			notices_add_entry(&guard->deferred, notice->node, notice->watch,
					  notice->name);
		else
			notices_add_node(&guard->deferred, notice->node);
	}
	guard->deferred.incomplete |= notices->incomplete;
	if (notices->count > first || notices->incomplete)
		eventfd_write(guard->notices_fd, 1);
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
		eventfd_read(guard->notices_fd, &(eventfd_t){ 0 });
		repeat(&comparer, &guard->deferred);
		comparer.lost_track |= guard->deferred.incomplete;
		notices_release(&guard->deferred);
	}

	const size_t repeated = comparer.notices.count;
	if (guard->nodes.inotify_fd >= 0)
		inotify_drain(guard->nodes.inotify_fd, take_event, &comparer);
	compare_finish(&comparer);
	defer(guard, &comparer.notices, repeated);
	guard_unlock(guard);

	notices_send(&comparer.notices, guard->session);
	notices_release(&comparer.notices);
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
		{ .fd = guard->notices_fd, .events = POLLIN },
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
