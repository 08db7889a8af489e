#include "fuse/index/inventory.h"

#include "shared/fs/path.h"
#include "shared/text/text.h"

/* NOLINTBEGIN(misc-no-recursion): PATH_MAX bounds the depth */
void inventory_release_entry(struct inventory *inventory, struct inventory_entry *entry)
{
	inventory_leave(inventory, &entry->folder);
	free(entry->name);
}

void inventory_leave(struct inventory *inventory, struct inventory_folder **folder)
{
	auto_free struct inventory_folder *left = take_ptr(folder);
	if (!left)
		return;

	for (size_t i = 0; i < left->count; i++)
		inventory_release_entry(inventory, &left->entries[i]);
	inventory->count -= left->count;
	inventory->rules_weight -= ignores_weight(&left->ignores);
	free(left->entries);
	ignores_release(&left->ignores);
}
/* NOLINTEND(misc-no-recursion) */

void inventory_clear(struct inventory *inventory)
{
	inventory_leave(inventory, &inventory->root);
	outer_ignores_release(&inventory->outer);
}

size_t inventory_position(const struct inventory_folder *folder, const char *name)
{
	size_t low = 0;

	for (size_t high = folder->count; low < high;) {
		const size_t middle = (low + high) / 2;

		if (strcmp(folder->entries[middle].name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* RET_FOLDER gets the one that would hold the entry, or NULL if that has not been entered. */
static struct inventory_entry *find(const struct inventory *inventory, const char *path,
				    struct inventory_folder **ret_folder)
{
	struct inventory_entry *entry = NULL;
	char name[NAME_MAX + 1];

	*ret_folder = NULL;
	for (struct inventory_folder *folder = inventory->root; path_next(&path, name);) {
		*ret_folder = folder;
		if (!folder)
			return NULL;

		const size_t at = inventory_position(folder, name);
		const bool found = at < folder->count && text_equal(folder->entries[at].name, name);
		entry = found ? &folder->entries[at] : NULL;
		folder = found ? entry->folder : NULL;
	}
	return entry;
}

struct inventory_entry *inventory_find(const struct inventory *inventory, const char *path)
{
	struct inventory_folder *folder;

	return find(inventory, path, &folder);
}

void inventory_doubt_all(struct inventory *inventory)
{
	if (inventory->root)
		inventory->root->doubted = true;
}

void inventory_doubt(struct inventory *inventory, const char *path, bool of_name)
{
	struct inventory_folder *folder;
	struct inventory_entry *entry = find(inventory, path, &folder);

	if (!*path)
		inventory_doubt_all(inventory);
	if (folder && (of_name || ignores_depend_on(path_name(path))))
		folder->stale = true;
	if (entry)
		entry->doubted = true;
	if (entry && entry->folder)
		entry->folder->doubted = true;
}

/* NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth */
static int follow(struct inventory_folder *folder, char path[static PATH_MAX],
		  struct path_map *ret_folders)
{
	int r = path_map_put(ret_folders, path, sizeof(struct path_key)) ? 0 : -ENOMEM;

	folder->doubted = folder->doubted || !folder->followed;
	folder->followed = true;
	for (size_t i = 0; r == 0 && i < folder->count; i++) {
		const struct inventory_entry *entry = &folder->entries[i];
		const int length = entry->folder ? path_push(path, entry->name) : -1;

		if (length >= 0) {
			r = follow(entry->folder, path, ret_folders);
			path[length] = '\0';
		}
	}
	return r;
}

int inventory_follow(struct inventory *inventory, struct path_map *ret_folders)
{
	char path[PATH_MAX] = "";

	inventory->has_unfollowed = false;
	return inventory->root ? follow(inventory->root, path, ret_folders) : 0;
}
