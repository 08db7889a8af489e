#include <poll.h>
#include <sys/eventfd.h>

#include "fuse/feed/internal.h"
#include "shared/base/error.h"
#include "shared/base/scope.h"
#include "shared/fs/inotify.h"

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

static audience bit_of(const struct feed *feed, const struct feed_subscriber *subscriber)
{
	const int place = place_of(feed, subscriber);

	return place < 0 ? 0 : (audience)1 << place;
}

static void ask_again(struct feed *feed, audience asked)
{
	struct branch *root = feed->mirror.root->branch;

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
	const audience bit = bit_of(feed, subscriber);
	if (!bit)
		return false;

	feed->everyone &= ~bit;
	feed->subscribers[place_of(feed, subscriber)] = NULL;
	if (!feed->everyone)
		return true;

	feed->mirror.root->branch->audience = feed->everyone;
	settle_audiences(feed, feed->mirror.root->branch, bit);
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
	const audience bit = bit_of(feed, subscriber);

	if (!bit)
		return;
	run_round(feed);
	ask_again(feed, bit);
}

int feed_catch_up(struct feed *feed, const struct feed_subscriber *subscriber)
{
	HOLD(&feed->lock);
	const audience bit = bit_of(feed, subscriber);
	const struct branch *branch;

	if (!bit)
		return -ENOTCONN;

	run_round(feed);
	LIST_FOREACH(branch, &feed->mirror.blind, in_blind)
		if (branch->audience & bit)
			return branch->blindness;
	return 0;
}
