/* Who is told what. */
#include "fuse/feed/internal.h"
#include "shared/fs/path.h"

static const struct feed_subscriber *first_of(const struct feed *feed, audience listeners)
{
	return feed->subscribers[__builtin_ctzll(listeners)];
}

void announce(const struct feed *feed, audience listeners, const struct feed_event *event)
{
	for (; listeners; listeners &= listeners - 1) {
		const struct feed_subscriber *subscriber = first_of(feed, listeners);

		subscriber->take(event, subscriber->context);
	}
}

void announce_item(const struct feed *feed, const struct item *item, struct feed_event event)
{
	char path[PATH_MAX];

	event.path = path;
	event.is_folder = item->branch;
	if (mirror_path(item, path) == 0)
		announce(feed, item->parent->audience, &event);
}

void announce_blindness(struct feed *feed, struct branch *branch, int cause)
{
	char path[PATH_MAX];
	const struct feed_event event = { cause ? FEED_BLIND : FEED_LOST, path, .is_folder = true,
					  .cause = cause };

	if (cause != branch->blindness && mirror_path(branch->item, path) == 0)
		announce(feed, branch->audience, &event);
	mirror_set_blindness(&feed->mirror, branch, cause);
}

struct emptying {
	const struct feed *feed;
	bool carried;
};

static void announce_loss(void *child, void *context)
{
	const struct emptying *emptying = context;
	const struct item *item = child;

	if (item->branch)
		tree_each(item->branch->children, announce_loss, context);
	announce_item(emptying->feed, item,
		      (struct feed_event){ FEED_DELETED, .carried = emptying->carried });
}

void announce_emptying(const struct feed *feed, const struct branch *branch, bool carried)
{
	tree_each(branch->children, announce_loss, &(struct emptying){ feed, carried });
}

audience audience_of(const struct feed *feed, const struct branch *branch, audience candidates)
{
	char path[PATH_MAX];
	audience wanting = 0;

	if (!candidates || mirror_path(branch->item, path) < 0 ||
	    !feed->may_enter(path, feed->context))
		return 0;

	for (; candidates; candidates &= candidates - 1) {
		const struct feed_subscriber *subscriber = first_of(feed, candidates);

		if (!subscriber->wants || subscriber->wants(path, subscriber->context))
			wanting |= candidates & -candidates;
	}
	return wanting;
}

struct move {
	struct feed *feed;
	char *old_path;		/* of the item in hand, or of its folder between two items */
	audience old_listeners; /* who heard of it there */
	bool replaces;
	bool carried;
};

/* To one who hears of only one end, a move is a creation or a deletion. */
static void announce_ends(const struct move *move, const struct item *item)
{
	char path[PATH_MAX];
	const audience before = move->old_listeners;
	const audience after = mirror_path(item, path) == 0 ? item->parent->audience : 0;
	struct feed_event event = { FEED_DELETED, move->old_path, .is_folder = item->branch,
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

static void follow(const struct move *move, struct item *item)
{
	struct feed *feed = move->feed;
	struct branch *branch = item->branch;

	announce_ends(move, item);
	if (!branch)
		return;

	struct move inside = { feed, move->old_path, branch->audience, .carried = true };

	branch->audience = audience_of(feed, branch, item->parent->audience);
	tree_each(branch->children, carry, &inside);
	if (!branch->audience)
		mirror_vacate(&feed->mirror, branch);
	else if (!move->carried || !branch->listed)
		branch_enqueue(branch, &feed->doubted);
}

static void carry(void *child, void *context)
{
	struct move move = *(const struct move *)context;
	struct item *item = child;
	const int length = path_push(move.old_path, item->name);

	if (length < 0)
		move.old_listeners = 0;
	follow(&move, item);
	if (length >= 0)
		move.old_path[length] = '\0';
}

void announce_move(struct feed *feed, struct item *item, const char *old_path,
		   audience old_listeners, bool replaces)
{
	char path[PATH_MAX];

	follow(&(struct move){ feed, strcpy(path, old_path), old_listeners, replaces, false },
	       item);
}
