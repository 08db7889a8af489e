/* Brings the mirror's folders under watch, and learns what they hold. */
#include <fcntl.h>

#include "fuse/feed/internal.h"
#include "shared/base/error.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/inotify.h"

#define EVENTS \
	(IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB | IN_EXCL_UNLINK)

int branch_open(const struct feed *feed, const struct branch *branch, int flags)
{
	char path[PATH_MAX];
	struct stat status;

	auto_close int fd = mirror_path(branch->item, path)
				    ?: file_open_beneath(feed->root_fd, path, flags | O_DIRECTORY);
	if (fd < 0)
		return fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP ? -ESTALE : fd;
	return fstat(fd, &status) == 0 && file_id_matches(branch->id, &status) ? take_fd(&fd)
									       : -ESTALE;
}

/* Whatever folder has its name now. */
static int open_by_name(const struct feed *feed, const struct item *item)
{
	if (!item->parent)
		return file_open_beneath(feed->root_fd, "", O_PATH);

	auto_close const int parent_fd = branch_open(feed, item->parent, O_PATH);
	if (parent_fd < 0)
		return parent_fd;

	const int fd = file_open_beneath(parent_fd, item->name, O_PATH | O_DIRECTORY);
	return fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP ? -ESTALE : fd;
}

struct item *settle_name(struct feed *feed, struct branch *parent, const char *name, bool is_folder)
{
	struct item *item;
	const int r = mirror_add(&feed->mirror, parent, name, is_folder, &item);

	if (r < 0) {
		parent->listed = false;
		announce_blindness(feed, parent, r);
		return NULL;
	}
	if (is_folder)
		item->branch->audience = audience_of(feed, item->branch, parent->audience);
	if (is_folder && item->branch->audience)
		branch_enqueue(item->branch, &feed->doubted);
	return item;
}

static int adopt_watch(struct feed *feed, struct branch *branch, int fd, int watch)
{
	const struct branch *holder = mirror_find_watch(&feed->mirror, watch);
	struct stat status;

	if (holder == branch)
		return 0;
	if (holder) {
		/* It has just been moved here, or else it is mounted in two places. */
		auto_close const int path_pair_fd = branch_open(feed, holder, O_PATH);

		return path_pair_fd < 0 ? -ESTALE : -EMLINK;
	}
	if (fstat(fd, &status) < 0)
		return last_error();

	const int blindness = branch->blindness;

	announce_emptying(feed, branch, false);
	mirror_vacate(&feed->mirror, branch);
	mirror_set_blindness(&feed->mirror, branch, blindness);
	branch->id = file_id_of(&status);
	return mirror_set_watch(&feed->mirror, branch, watch);
}

static int list(struct feed *feed, struct branch *branch, int fd, bool announcing)
{
	auto_listing struct listing listing = { 0 };
	const int r = listing_read(fd, "", &listing);
	if (r < 0)
		return r == -ENOENT ? -ESTALE : r;

	for (int i = 0; i < listing.count; i++) {
		const struct dirent *entry = listing.entries[i];
		if (branch_find(branch, entry->d_name))
			continue;

		const struct item *item =
			settle_name(feed, branch, entry->d_name, entry->d_type == DT_DIR);
		if (!item)
			return branch->blindness;
		if (announcing)
			announce_item(feed, item, (struct feed_event){ .kind = FEED_CREATED });
	}
	branch->listed = true;
	return 0;
}

/* Watched first, so that nothing arrives unseen between the two. */
static int settle(struct feed *feed, struct branch *branch, bool announcing)
{
	auto_close const int fd = open_by_name(feed, branch->item);
	if (fd < 0)
		return fd;

	const int watch = inotify_watch_locally(feed->mirror.inotify_fd, fd, EVENTS);
	int r = watch < 0 ? watch : adopt_watch(feed, branch, fd, watch);

	if (r == 0 && !branch->listed)
		r = list(feed, branch, fd, announcing);
	return r == 0 && inotify_is_remote(fd) ? -EREMOTE : r;
}

void settle_folders(struct feed *feed, bool announcing)
{
	struct branches moving = TAILQ_HEAD_INITIALIZER(moving);
	struct branch *branch;

	while ((branch = TAILQ_FIRST(&feed->doubted))) {
		branch_enqueue(branch, NULL);

		const int r = settle(feed, branch, announcing);
		if (r == -ESTALE)
			branch_enqueue(branch, &moving);
		else /* What the guard cannot read, nobody reads through it. */
			announce_blindness(feed, branch, r == -EACCES ? 0 : r);
	}
	while ((branch = TAILQ_FIRST(&moving)))
		branch_enqueue(branch, &feed->doubted);
}

struct asking {
	struct feed *feed;
	audience asked;
};

static void ask_about(void *child, void *context)
{
	const struct asking *asking = context;
	const struct item *item = child;
	struct branch *branch = item->branch;

	if (!branch)
		return;

	const audience before = branch->audience;
	const audience candidates = asking->asked & item->parent->audience;

	branch->audience =
		(before & ~asking->asked) | audience_of(asking->feed, branch, candidates);
	if (!branch->audience)
		mirror_vacate(&asking->feed->mirror, branch);
	else if ((before | branch->audience) & asking->asked)
		settle_audiences(asking->feed, branch, asking->asked);
}

void settle_audiences(struct feed *feed, struct branch *branch, audience asked)
{
	if (!branch->listed)
		branch_enqueue(branch, &feed->doubted);
	tree_each(branch->children, ask_about, &(struct asking){ feed, asked });
}
