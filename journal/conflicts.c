/*
 * A folder that is closed to its owner cannot be looked into without changing it. What it holds is
 * then taken to be as the run left it, and the undo looks again before each step.
 */
#include "journal/groups.h"
#include "journal/walk.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"

/* 0, -EACCES, or -ENOENT for every way of not being there. */
static int look(const struct history *history, const char *path, struct image *ret_image)
{
	struct stat status;

	const int r = file_stat_beneath(history->journal->root_fd, path, &status);
	if (r < 0)
		return r == -EACCES ? r : -ENOENT;
	*ret_image = image_of(&status);
	return 0;
}

static bool is_kept(const struct item *item)
{
	if (S_ISLNK(item->was.mode))
		return item->names || item->attributes.step;
	if (!S_ISREG(item->was.mode) || item->was.size == 0 || (item->names && !item->is_written))
		return true;

	auto_close const int fd = source_open_kept(&item->content);
	return fd >= 0;
}

static bool holds_others(const struct history *history, const struct item *folder, const char *path)
{
	auto_listing struct listing listing = { 0 };

	listing_read(history->journal->root_fd, path, &listing);
	for (int i = 0; i < listing.count; i++) {
		const struct slot *slot = slot_find(folder, listing.entries[i]->d_name);

		if (!slot || !slot->now)
			return true;
	}
	return false;
}

static const char *check_empty(const struct history *history, struct slot *slot)
{
	char path[PATH_MAX];
	struct image image;

	if (slot_path(slot, TENSE_NOW, path) < 0)
		return NULL;

	if (look(history, path, &image) < 0) {
		path_pop(path);
		const int r = look(history, path, &image);
		return r == -ENOENT || (r == 0 && !S_ISDIR(image.mode)) ? LEFT_NO_FOLDER : NULL;
	}
	if (!slot_lost_folder(slot) || !S_ISDIR(image.mode))
		return LEFT_TAKEN;

	/* Someone has made the folder again. It stays theirs, and gets back what it held. */
	slot_fill(slot, slot->was);
	slot->was->is_altered = slot->was->is_described = false;
	return NULL;
}

static const char *check_filled(const struct history *history, struct slot *slot)
{
	struct item *item = slot->now;
	char path[PATH_MAX];
	struct image image = { 0 };

	const int r = slot_path(slot, TENSE_NOW, path) ?: look(history, path, &image);
	if (r == -ENOENT && item->is_created && !slot->was) {
		slot_fill(slot, NULL);
		return NULL;
	}
	if (!item->is_created && !item->origin)
		return LEFT_REPLACED;
	if (item->is_contested)
		return LEFT_CONTESTED;
	if (r < 0)
		return r == -EACCES ? NULL : LEFT_DELETED;

	if (item->is_created && slot_is_git_index(slot) && S_ISREG(image.mode))
		item->now = image;
	if (!item_is_folder(item) || !S_ISDIR(image.mode) || item->is_altered)
		if (!item_is_as_left(item, &image))
			return LEFT_CHANGED;
	return item_is_folder(item) && item->is_created && holds_others(history, item, path)
		       ? LEFT_HOLDS
		       : NULL;
}

static void check_slot(const struct history *history, struct slot *slot)
{
	const struct item *item = slot_item(slot);
	const char *reason = slot->now ? check_filled(history, slot) : check_empty(history, slot);

	if (!reason && slot->was && !is_kept(slot->was))
		reason = LEFT_NOT_KEPT;
	if (reason)
		group_leave(item, reason, slot);
}

struct git_check {
	struct history *history;
	const struct slot *root;
};

/* A commit that someone else made since may build on objects that the run added. */
static int check_git_file(const char *path, const struct dirent *entry, void *context)
{
	const struct git_check *check = context;
	const struct slot *slot = history_find(check->history, path);
	struct image image;

	if (entry->d_type == DT_DIR || (slot && slot->now) || path_is_git_index(path) ||
	    look(check->history, path, &image) < 0)
		return 0;
	if (MIN(timespec_to_ns(moment_to_timespec(image.modified)), image.changed_ns) <=
	    check->root->seen_ns)
		return 0;

	group_leave(slot_item(check->root), LEFT_CHANGED, check->root);
	return -ECANCELED;
}

static int check_git(struct history *history, const struct slot *slot)
{
	const struct slot *root = slot_git_root(slot);
	char path[PATH_MAX];

	/* One that the run deleted comes back whatever else happened: there is nothing to spoil. */
	if (!root || !item_is_folder(root->now) || group_of(root->now)->left_because)
		return 0;
	if (slot->is_partial || (slot->was && slot->was->is_partial))
		group_leave(root->now, LEFT_CONTESTED, slot);
	if (slot != root || !root->seen_ns || slot_path(root, TENSE_NOW, path) < 0)
		return 0;

	const int r = walk_tree(history->journal->root_fd, path, check_git_file,
				&(struct git_check){ history, root });
	return r == -ECANCELED ? 0 : r;
}

static bool may_retime(const struct history *history, const struct item *folder)
{
	char path[PATH_MAX];
	struct image image;

	return item_path(history, folder, TENSE_NOW, path) < 0 || look(history, path, &image) < 0 ||
	       folder_has_own_time(folder, &image);
}

int conflicts_find(struct history *history)
{
	int r = 0;

	/* First the empty slots, where folders may turn up whose contents then count too. */
	for (struct slot *slot = history->slots; slot; slot = slot->next)
		if (slot_lost_folder(slot))
			check_empty(history, slot);
	for (struct slot *slot = history->slots; slot; slot = slot->next)
		if (slot_is_changed(slot))
			check_slot(history, slot);
	for (const struct slot *slot = history->slots; r == 0 && slot; slot = slot->next)
		r = check_git(history, slot);

	for (const struct item *item = history->items; item; item = item->next)
		item->part->may_retime = item_is_folder(item) && item->is_described &&
					 !item->is_created && !item->has_others_time &&
					 may_retime(history, item);
	return r;
}
