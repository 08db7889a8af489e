#include "fuse/index/refresh.h"

#include <fcntl.h>

#include "fuse/index/tour.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

struct stamping {
	const struct inventory_folder *folder; /* that FD is of */
	int fd;
	bool met_new_link;
};

/* Such a file or folder has nothing to find. Any other failure must not pass for that. */
static bool is_out_of_reach(int error)
{
	return error == -ENOENT || error == -ENOTDIR || error == -ELOOP || error == -EACCES ||
	       error == -EPERM || error == -ENOTCONN;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp((*(struct dirent *const *)a)->d_name, (*(struct dirent *const *)b)->d_name);
}

/* Moves what is known of FOUND out of the folder's old entries, or else starts anew. */
static int adopt(struct inventory_folder *folder, const struct dirent *found,
		 struct inventory_entry *ret_entry)
{
	const size_t at = inventory_position(folder, found->d_name);
	struct inventory_entry *old = at < folder->count ? &folder->entries[at] : NULL;
	const bool is_folder = found->d_type == DT_DIR;
	char folded[FOLDED_SIZE(NAME_MAX)];

	char *name = strdup(found->d_name);
	if (!name)
		return -ENOMEM;

	if (old && old->is_folder == is_folder && text_equal(old->name, name)) {
		*ret_entry = *old;
		old->folder = NULL;
	} else {
		trigrams_fold(name, folded);
		*ret_entry = (struct inventory_entry){ .name_bytes = glob_bytes_of(folded),
						       .is_folder = is_folder,
						       .is_new = true,
						       .doubted = true };
	}
	ret_entry->name = name;
	return 0;
}

static int relist(struct inventory *inventory, struct inventory_folder *folder, int fd)
{
	auto_listing struct listing listing = { 0 };
	size_t count = 0;

	int r = listing_read(fd, "", &listing);
	if (r < 0)
		return r;
	if (inventory->count - folder->count + (size_t)listing.count > QUERY_MAX_ENTRIES)
		return -E2BIG;

	struct inventory_entry *entries = calloc(MAX(listing.count, 1), sizeof(*entries));
	if (!entries)
		return -ENOMEM;

	if (listing.count > 0)
		qsort(listing.entries, (size_t)listing.count, sizeof(struct dirent *),
		      compare_names);
	for (int i = 0; r == 0 && i < listing.count; i++) {
		const struct dirent *found = listing.entries[i];

		if (found->d_type == DT_DIR || found->d_type == DT_REG) {
			r = adopt(folder, found, &entries[count]);
			count += r == 0;
		}
	}

	for (size_t i = 0; i < folder->count; i++)
		inventory_release_entry(inventory, &folder->entries[i]);
	free(folder->entries);
	inventory->count += count - folder->count;
	folder->entries = entries;
	folder->count = count;
	return r;
}

static void apply_rules(const struct tour *tour, struct inventory_folder *folder)
{
	char path[2 * PATH_MAX + NAME_MAX + 1];
	char *name = path + sprintf(path, "%s/%s%s", tour->inventory->root_path, tour->path,
				    *tour->path ? "/" : "");

	folder->ignores.offset = (size_t)(name - path);
	for (size_t i = 0; i < folder->count; i++) {
		struct inventory_entry *entry = &folder->entries[i];

		if (entry->is_new || folder->rules_changed) {
			text_copy(name, NAME_MAX + 1, entry->name);
			entry->ignored = ignores_match(&folder->ignores, path, entry->is_folder);
			entry->is_new = false;
		}
		if (entry->folder && folder->rules_changed)
			entry->folder->rules_changed = true;
	}
	folder->rules_changed = false;
}

static void pass_doubt_down(struct inventory_folder *folder)
{
	for (size_t i = 0; i < folder->count; i++) {
		folder->entries[i].doubted = true;
		if (folder->entries[i].folder)
			folder->entries[i].folder->doubted = true;
	}
	folder->doubted = false;
	folder->stale = true;
}

static bool may_read_rules(const char *path_in_folder, const struct stat *status,
			   const void *context)
{
	const struct tour *tour = context;
	char path[PATH_MAX];

	return path_join(path, tour->path, path_in_folder) == 0 &&
	       tour->inventory->may_open(path, status, tour->inventory->context);
}

/* As ignores_read. */
static int read_rules(const struct tour *tour, struct ignores *ignores, int fd)
{
	struct inventory *inventory = tour->inventory;
	const size_t others = inventory->rules_weight - ignores_weight(ignores);
	const int r = ignores_read(ignores, fd, &(struct ignores_gate){ may_read_rules, tour });

	inventory->rules_weight = others + ignores_weight(ignores);
	return inventory->rules_weight > QUERY_MAX_ENTRIES ? -E2BIG : r;
}

static int reread(const struct tour *tour, struct inventory_folder *folder)
{
	auto_close const int fd =
		file_open_beneath(tour->inventory->root_fd, tour->path, O_PATH | O_DIRECTORY);
	const bool was_stale = folder->stale;

	int r = MIN(fd, 0);
	if (r == 0 && was_stale)
		r = relist(tour->inventory, folder, fd);
	if (r == 0)
		r = read_rules(tour, &folder->ignores, fd);
	if (r < 0)
		return r;

	folder->stale = false;
	folder->rules_changed = folder->rules_changed || r > 0;
	if (was_stale || folder->rules_changed)
		apply_rules(tour, folder);
	return 0;
}

static int refresh_outer_rules(struct inventory *inventory)
{
	struct outer_ignores *outer = &inventory->outer;
	const int r = outer_ignores_read(outer, inventory->root_path);

	inventory->root->ignores.outer = outer->count ? &outer->folders[outer->count - 1] : NULL;
	inventory->root->rules_changed = inventory->root->rules_changed || r > 0;
	return MIN(r, 0);
}

static int refresh_folder(struct tour *tour, struct inventory_folder *parent,
			  struct inventory_folder **place)
{
	struct inventory *inventory = tour->inventory;

	if (!*place) {
		if (parent && !inventory->may_open(tour->path, NULL, inventory->context))
			return 0;
		if (!(*place = calloc(1, sizeof(**place))))
			return -ENOMEM;
		(*place)->ignores.outer = parent ? &parent->ignores : NULL;
	}

	struct inventory_folder *folder = *place;
	if (folder->doubted || !folder->followed)
		pass_doubt_down(folder);

	/* Changes within .git are not followed, so a repository's rules are read every time. */
	int r = parent ? 0 : refresh_outer_rules(inventory);
	if (r == 0 && (folder->stale || folder->rules_changed || folder->ignores.is_repository))
		r = reread(tour, folder);
	if (parent && is_out_of_reach(r)) {
		inventory_leave(inventory, place);
		return 0;
	}

	inventory->has_unfollowed = inventory->has_unfollowed || !folder->followed;
	return r;
}

int refresh_names(struct inventory *inventory, const struct query *query)
{
	struct tour tour = { .inventory = inventory, .query = query, .at_folder = refresh_folder };

	return tour_run(&tour);
}

static int stat_file(const struct tour *tour, const char *name, struct stat *ret_status)
{
	struct stamping *stamping = tour->context;

	if (stamping->folder != tour->folder) {
		close_scoped(&stamping->fd);
		stamping->folder = tour->folder;
		stamping->fd = file_open_beneath(tour->inventory->root_fd, tour->path,
						 O_PATH | O_DIRECTORY);
	}
	return stamping->fd < 0
		       ? stamping->fd
		       : checked(fstatat(stamping->fd, name, ret_status, AT_SYMLINK_NOFOLLOW));
}

static int refresh_file(struct tour *tour, struct inventory_entry *file)
{
	struct stamping *stamping = tour->context;
	struct stat status;

	if (file->barred || !(file->doubted || file->linked))
		return 0;

	const int r = stat_file(tour, file->name, &status);
	if (r < 0 && !is_out_of_reach(r))
		return r;

	file->missing = r < 0 || !S_ISREG(status.st_mode);
	if (file->missing)
		return 0;

	if (file->inode != status.st_ino || !stamp_matches(file->stamp, &status)) {
		file->inode = status.st_ino;
		file->stamp = stamp_of(&status);
		file->place = 0;
		file->cleared = file->unindexable = false;
	}
	stamping->met_new_link |= !file->linked && status.st_nlink > 1;
	file->linked = status.st_nlink > 1;
	file->doubted = false;
	return 0;
}

int refresh_stamps(struct inventory *inventory, const struct query *query)
{
	struct stamping stamping = { .fd = -EBADF };
	struct tour tour = { .inventory = inventory,
			     .query = query,
			     .context = &stamping,
			     .at_file = refresh_file };

	const int r = tour_run(&tour);
	close_scoped(&stamping.fd);
	return r ?: stamping.met_new_link;
}
