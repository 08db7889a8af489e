/* The feed's tree of names. */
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

static int attach(struct mirror_entry *entry, struct mirror_folder *parent, const char *name)
{
	free(entry->name);
	entry->name = strdup(name);
	if (!entry->name || (parent && !tsearch(entry, &parent->children, compare_names)))
		return -ENOMEM;
	entry->parent = parent;
	return 0;
}

static void detach(struct mirror_entry *entry)
{
	if (entry->parent)
		tdelete(entry, &entry->parent->children, compare_names);
	entry->parent = NULL;
}

int mirror_add(struct mirror *mirror, struct mirror_folder *parent, const char *name,
	       bool is_folder, struct mirror_entry **ret_entry)
{
	if (mirror->count >= FEED_MAX_NAMES)
		return -E2BIG;

	struct mirror_entry *entry = calloc(1, sizeof(*entry));
	if (!entry)
		return -ENOMEM;

	mirror->count++;
	entry->heard_ns = clock_wall_ns();
	if (is_folder && (entry->folder = calloc(1, sizeof(*entry->folder))))
		entry->folder->entry = entry;

	const int r = is_folder && !entry->folder ? -ENOMEM : attach(entry, parent, name);
	if (r < 0)
		mirror_remove(mirror, entry);
	else
		*ret_entry = entry;
	return r;
}

/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth */
void mirror_remove(struct mirror *mirror, struct mirror_entry *entry)
{
	if (entry->folder)
		mirror_vacate(mirror, entry->folder);
	detach(entry);
	mirror->count--;
	free(entry->folder);
	free(entry->came_from);
	free(entry->name);
	free(entry);
}

int mirror_move(struct mirror *mirror, struct mirror_entry *entry, struct mirror_folder *parent,
		const char *name)
{
	detach(entry);

	const int r = attach(entry, parent, name);
	if (r < 0)
		mirror_remove(mirror, entry);
	return r;
}

/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth */
void mirror_vacate(struct mirror *mirror, struct mirror_folder *folder)
{
	while (folder->children)
		mirror_remove(mirror, tree_any(folder->children));
	mirror_set_watch(mirror, folder, 0);
	mirror_set_blindness(mirror, folder, 0);
	mirror_enqueue(folder, NULL);
	folder->listed = false;
}

int mirror_set_watch(struct mirror *mirror, struct mirror_folder *folder, int watch)
{
	if (folder->watch) {
		tdelete(folder, &mirror->by_watch, compare_watches);
		if (mirror->inotify_fd >= 0)
			inotify_rm_watch(mirror->inotify_fd, folder->watch);
	}
	folder->watch = watch;
	if (!watch || tsearch(folder, &mirror->by_watch, compare_watches))
		return 0;
	folder->watch = 0;
	return -ENOMEM;
}

struct mirror_folder *mirror_find_watch(const struct mirror *mirror, int watch)
{
	return tree_find(&mirror->by_watch, &(struct mirror_folder){ .watch = watch },
			 compare_watches);
}

void mirror_set_blindness(struct mirror *mirror, struct mirror_folder *folder, int cause)
{
	if (folder->blindness)
		LIST_REMOVE(folder, in_blind);
	folder->blindness = cause;
	if (cause)
		LIST_INSERT_HEAD(&mirror->blind, folder, in_blind);
}

struct mirror_entry *mirror_find_entry(const struct mirror_folder *folder, const char *name)
{
	return tree_find(&folder->children, &(struct mirror_entry){ .name = (char *)name },
			 compare_names);
}

void mirror_enqueue(struct mirror_folder *folder, struct mirror_queue *queue)
{
	if (folder->queue)
		TAILQ_REMOVE(folder->queue, folder, in_queue);
	folder->queue = queue;
	if (queue)
		TAILQ_INSERT_TAIL(queue, folder, in_queue);
}

int mirror_path(const struct mirror_entry *entry, char ret_path[static PATH_MAX])
{
	size_t size = 0;

	for (const struct mirror_entry *up = entry; up->parent; up = up->parent->entry)
		size += strlen(up->name) + 1;
	if (size > PATH_MAX)
		return -ENAMETOOLONG;

	*ret_path = '\0';
	for (char after = '\0'; entry->parent; entry = entry->parent->entry, after = '/') {
		const size_t length = strlen(entry->name);

		ret_path[--size] = after;
		size -= length;
		memcpy(ret_path + size, entry->name, length);
	}
	return 0;
}

bool mirror_is_within(const struct mirror_entry *entry, const struct mirror_entry *ancestor)
{
	while (entry != ancestor && entry->parent)
		entry = entry->parent->entry;
	return entry == ancestor;
}
