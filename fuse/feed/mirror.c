#include "fuse/feed/mirror.h"

#include <string.h>
#include <sys/inotify.h>

#include "fuse/feed/feed.h"
#include "shared/base/scope.h"

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct mirror_entry *)a)->name,
		      ((const struct mirror_entry *)b)->name);
}

static int compare_watches(const void *a, const void *b)
{
	return TREE_COMPARE(((const struct mirror_folder *)a)->watch,
			    ((const struct mirror_folder *)b)->watch);
}

static int attach(struct mirror_entry *item, struct mirror_folder *parent, const char *name)
{
	free(item->name);
	item->name = strdup(name);
	if (!item->name || (parent && !tsearch(item, &parent->children, compare_names)))
		return -ENOMEM;
	item->parent = parent;
	return 0;
}

static void detach(struct mirror_entry *item)
{
	if (item->parent)
		tdelete(item, &item->parent->children, compare_names);
	item->parent = NULL;
}

int mirror_add(struct mirror *mirror, struct mirror_folder *parent, const char *name,
	       bool is_folder, struct mirror_entry **ret_item)
{
	if (mirror->count >= FEED_MAX_NAMES)
		return -E2BIG;

	struct mirror_entry *item = calloc(1, sizeof(*item));
	if (!item)
		return -ENOMEM;

	mirror->count++;
	item->heard_ns = clock_wall_ns();
	if (is_folder && (item->branch = calloc(1, sizeof(*item->branch))))
		item->branch->item = item;

	const int r = is_folder && !item->branch ? -ENOMEM : attach(item, parent, name);
	if (r < 0)
		mirror_remove(mirror, item);
	else
		*ret_item = item;
	return r;
}

/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth */
void mirror_remove(struct mirror *mirror, struct mirror_entry *item)
{
	if (item->branch)
		mirror_vacate(mirror, item->branch);
	detach(item);
	mirror->count--;
	free(item->branch);
	free(item->came_from);
	free(item->name);
	free(item);
}

int mirror_move(struct mirror *mirror, struct mirror_entry *item, struct mirror_folder *parent,
		const char *name)
{
	detach(item);

	const int r = attach(item, parent, name);
	if (r < 0)
		mirror_remove(mirror, item);
	return r;
}

/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth */
void mirror_vacate(struct mirror *mirror, struct mirror_folder *branch)
{
	while (branch->children)
		mirror_remove(mirror, tree_any(branch->children));
	mirror_set_watch(mirror, branch, 0);
	mirror_set_blindness(mirror, branch, 0);
	branch_enqueue(branch, NULL);
	branch->listed = false;
}

int mirror_set_watch(struct mirror *mirror, struct mirror_folder *branch, int watch)
{
	if (branch->watch) {
		tdelete(branch, &mirror->by_watch, compare_watches);
		if (mirror->inotify_fd >= 0)
			inotify_rm_watch(mirror->inotify_fd, branch->watch);
	}
	branch->watch = watch;
	if (!watch || tsearch(branch, &mirror->by_watch, compare_watches))
		return 0;
	branch->watch = 0;
	return -ENOMEM;
}

struct mirror_folder *mirror_find_watch(const struct mirror *mirror, int watch)
{
	return tree_find(&mirror->by_watch, &(struct mirror_folder){ .watch = watch },
			 compare_watches);
}

void mirror_set_blindness(struct mirror *mirror, struct mirror_folder *branch, int cause)
{
	if (branch->blindness)
		LIST_REMOVE(branch, in_blind);
	branch->blindness = cause;
	if (cause)
		LIST_INSERT_HEAD(&mirror->blind, branch, in_blind);
}

struct mirror_entry *branch_find(const struct mirror_folder *branch, const char *name)
{
	return tree_find(&branch->children, &(struct mirror_entry){ .name = (char *)name },
			 compare_names);
}

void branch_enqueue(struct mirror_folder *branch, struct mirror_queue *queue)
{
	if (branch->queue)
		TAILQ_REMOVE(branch->queue, branch, in_queue);
	branch->queue = queue;
	if (queue)
		TAILQ_INSERT_TAIL(queue, branch, in_queue);
}

int mirror_path(const struct mirror_entry *item, char ret_path[static PATH_MAX])
{
	size_t size = 0;

	for (const struct mirror_entry *up = item; up->parent; up = up->parent->item)
		size += strlen(up->name) + 1;
	if (size > PATH_MAX)
		return -ENAMETOOLONG;

	*ret_path = '\0';
	for (char after = '\0'; item->parent; item = item->parent->item, after = '/') {
		const size_t length = strlen(item->name);

		ret_path[--size] = after;
		size -= length;
		memcpy(ret_path + size, item->name, length);
	}
	return 0;
}

bool mirror_is_within(const struct mirror_entry *item, const struct mirror_entry *folder)
{
	while (item != folder && item->parent)
		item = item->parent->item;
	return item == folder;
}
