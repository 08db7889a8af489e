/* The inventory: its tree, walking it, refreshing it from the disk, and following the feed. */
#include "fuse/index/inventory.h"

#include <fcntl.h>
#include <strings.h>

#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

static void inventory_leave(struct search_inventory *inventory, struct inventory_folder **folder);

/* NOLINTBEGIN(misc-no-recursion): PATH_MAX bounds the depth */
static void inventory_release_entry(struct search_inventory *inventory,
				    struct inventory_entry *entry)
{
	inventory_leave(inventory, &entry->folder);
	free(entry->name);
}

static void inventory_leave(struct search_inventory *inventory, struct inventory_folder **folder)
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

void inventory_clear(struct search_inventory *inventory)
{
	inventory_leave(inventory, &inventory->root);
	outer_ignores_release(&inventory->outer);
}

/* Where in the folder NAME is, or would be. */
static size_t inventory_position(const struct inventory_folder *folder, const char *name)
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
static struct inventory_entry *find(const struct search_inventory *inventory, const char *path,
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

struct inventory_entry *inventory_find(const struct search_inventory *inventory, const char *path)
{
	struct inventory_folder *folder;

	return find(inventory, path, &folder);
}

void inventory_doubt_all(struct search_inventory *inventory)
{
	if (inventory->root)
		inventory->root->doubted = true;
}

/* What is at or below PATH may have changed; with OF_NAME, it may also have come or gone. */
static void inventory_doubt(struct search_inventory *inventory, const char *path, bool of_name)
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

/* Adds the path of every folder to RET_FOLDERS. Those not yet followed now are, and are doubted. */
static int inventory_follow(struct search_inventory *inventory, struct path_map *ret_folders)
{
	char path[PATH_MAX] = "";

	inventory->has_unfollowed = false;
	return inventory->root ? follow(inventory->root, path, ret_folders) : 0;
}

/* What is left, at one folder, of the query's path and of the one that it starts after. */
struct walk_bounds {
	const char *target;
	const char *after;
};

static int visit_folder(struct inventory_walk *walk, struct inventory_folder *parent,
			struct inventory_folder **place, struct walk_bounds bounds);

/* NOLINTBEGIN(misc-no-recursion): PATH_MAX bounds the depth */
static int visit_entry(struct inventory_walk *walk, struct inventory_folder *folder,
		       struct inventory_entry *entry, struct walk_bounds bounds)
{
	if (!entry->is_folder) {
		walk->folder = folder;
		return walk->at_file && !*bounds.target ? walk->at_file(walk, entry) : 0;
	}

	/* No tool could open what has so long a path. */
	const int length = path_push(walk->path, entry->name);
	if (length < 0)
		return 0;

	const int r = visit_folder(walk, folder, &entry->folder, bounds);
	walk->path[length] = '\0';
	return r;
}

/* Whatever the query names is visited, even if it is ignored. */
static int visit_entries(struct inventory_walk *walk, struct inventory_folder *folder,
			 struct walk_bounds bounds)
{
	char target[NAME_MAX + 1];
	char after[NAME_MAX + 1];
	const bool has_target = path_next(&bounds.target, target);
	const bool has_after = path_next(&bounds.after, after);
	const bool takes_ignored = has_target || (walk->query->flags & QUERY_IGNORED);
	const size_t first = has_after ? inventory_position(folder, after) : 0;
	int r = 0;

	for (size_t i = has_target ? MAX(first, inventory_position(folder, target)) : first;
	     r == 0 && i < folder->count; i++) {
		struct inventory_entry *entry = &folder->entries[i];
		const bool is_after = has_after && i == first && text_equal(entry->name, after);

		if (has_target && !text_equal(entry->name, target))
			break;
		if ((takes_ignored || !entry->ignored) && (entry->is_folder || !is_after))
			r = visit_entry(walk, folder, entry,
					(struct walk_bounds){ bounds.target,
							      is_after ? bounds.after : "" });
	}
	return r;
}

static int visit_folder(struct inventory_walk *walk, struct inventory_folder *parent,
			struct inventory_folder **place, struct walk_bounds bounds)
{
	const int r = walk->at_folder ? walk->at_folder(walk, parent, place) : 0;

	return r == 0 && *place ? visit_entries(walk, *place, bounds) : r;
}
/* NOLINTEND(misc-no-recursion) */

int inventory_walk_run(struct inventory_walk *walk)
{
	*walk->path = '\0';
	return visit_folder(walk, NULL, &walk->inventory->root,
			    (struct walk_bounds){ walk->query->path, walk->query->after });
}

static bool has_suffix(const char *name, const char *suffixes)
{
	const size_t name_length = strlen(name);

	for (const char *end = suffixes; *end; suffixes = end + 1) {
		end = strchrnul(suffixes, '\n');

		const size_t length = (size_t)(end - suffixes);
		if (length <= name_length &&
		    strncasecmp(name + name_length - length, suffixes, length) == 0)
			return true;
	}
	return false;
}

bool inventory_walk_admits(const struct inventory_walk *walk, const struct inventory_entry *file)
{
	const struct index_query *query = walk->query;

	return !file->missing && !file->barred && file->stamp.size >= query->min_size &&
	       file->stamp.size <= query->max_size &&
	       file->stamp.modified_ns / NS_PER_MS > query->modified_after_ms &&
	       (!*query->suffixes || has_suffix(file->name, query->suffixes));
}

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

static int relist(struct search_inventory *inventory, struct inventory_folder *folder, int fd)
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

static void apply_rules(const struct inventory_walk *walk, struct inventory_folder *folder)
{
	char path[2 * PATH_MAX + NAME_MAX + 1];
	char *name = path + sprintf(path, "%s/%s%s", walk->inventory->root_path, walk->path,
				    *walk->path ? "/" : "");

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
	const struct inventory_walk *walk = context;
	char path[PATH_MAX];

	return path_join(path, walk->path, path_in_folder) == 0 &&
	       walk->inventory->may_open(path, status, walk->inventory->context);
}

/* As ignores_read. */
static int read_rules(const struct inventory_walk *walk, struct ignores *ignores, int fd)
{
	struct search_inventory *inventory = walk->inventory;
	const size_t others = inventory->rules_weight - ignores_weight(ignores);
	const int r = ignores_read(ignores, fd, &(struct ignores_gate){ may_read_rules, walk });

	inventory->rules_weight = others + ignores_weight(ignores);
	return inventory->rules_weight > QUERY_MAX_ENTRIES ? -E2BIG : r;
}

static int reread(const struct inventory_walk *walk, struct inventory_folder *folder)
{
	auto_close const int fd =
		file_open_beneath(walk->inventory->root_fd, walk->path, O_PATH | O_DIRECTORY);
	const bool was_stale = folder->stale;

	int r = MIN(fd, 0);
	if (r == 0 && was_stale)
		r = relist(walk->inventory, folder, fd);
	if (r == 0)
		r = read_rules(walk, &folder->ignores, fd);
	if (r < 0)
		return r;

	folder->stale = false;
	folder->rules_changed = folder->rules_changed || r > 0;
	if (was_stale || folder->rules_changed)
		apply_rules(walk, folder);
	return 0;
}

static int refresh_outer_rules(struct search_inventory *inventory)
{
	struct outer_ignores *outer = &inventory->outer;
	const int r = outer_ignores_read(outer, inventory->root_path);

	inventory->root->ignores.outer = outer->count ? &outer->folders[outer->count - 1] : NULL;
	inventory->root->rules_changed = inventory->root->rules_changed || r > 0;
	return MIN(r, 0);
}

static int refresh_folder(struct inventory_walk *walk, struct inventory_folder *parent,
			  struct inventory_folder **place)
{
	struct search_inventory *inventory = walk->inventory;

	if (!*place) {
		if (parent && !inventory->may_open(walk->path, NULL, inventory->context))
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
		r = reread(walk, folder);
	if (parent && is_out_of_reach(r)) {
		inventory_leave(inventory, place);
		return 0;
	}

	inventory->has_unfollowed = inventory->has_unfollowed || !folder->followed;
	return r;
}

int refresh_names(struct search_inventory *inventory, const struct index_query *query)
{
	struct inventory_walk walk = { .inventory = inventory,
				       .query = query,
				       .at_folder = refresh_folder };

	return inventory_walk_run(&walk);
}

static int stat_file(const struct inventory_walk *walk, const char *name, struct stat *ret_status)
{
	struct stamping *stamping = walk->context;

	if (stamping->folder != walk->folder) {
		close_scoped(&stamping->fd);
		stamping->folder = walk->folder;
		stamping->fd = file_open_beneath(walk->inventory->root_fd, walk->path,
						 O_PATH | O_DIRECTORY);
	}
	return stamping->fd < 0
		       ? stamping->fd
		       : checked(fstatat(stamping->fd, name, ret_status, AT_SYMLINK_NOFOLLOW));
}

static int refresh_file(struct inventory_walk *walk, struct inventory_entry *file)
{
	struct stamping *stamping = walk->context;
	struct stat status;

	if (file->barred || !(file->doubted || file->linked))
		return 0;

	const int r = stat_file(walk, file->name, &status);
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

int refresh_stamps(struct search_inventory *inventory, const struct index_query *query)
{
	struct stamping stamping = { .fd = -EBADF };
	struct inventory_walk walk = { .inventory = inventory,
				       .query = query,
				       .context = &stamping,
				       .at_file = refresh_file };

	const int r = inventory_walk_run(&walk);
	close_scoped(&stamping.fd);
	if (r < 0)
		return r;
	return stamping.met_new_link;
}

#define MAX_ITEMS 50000

struct tracked_path {
	struct path_key key;
	bool of_name;
	bool appeared;
	bool written;
};

static bool wants(const char *folder, void *context)
{
	struct tracker *tracker = context;
	HOLD(&tracker->lock);

	return path_map_get(&tracker->folders, folder);
}

static struct tracked_path *note(struct tracker *tracker, const char *path)
{
	ASSERT_HELD(&tracker->lock);

	struct tracked_path *item = tracker->items.count < MAX_ITEMS
					    ? path_map_put(&tracker->items, path, sizeof(*item))
					    : NULL;

	tracker->incomplete = tracker->incomplete || !item;
	return item;
}

static void take(const struct feed_event *event, void *context)
{
	struct tracker *tracker = context;
	HOLD(&tracker->lock);

	const bool is_write = event->kind == FEED_WRITTEN || event->kind == FEED_CLOSED;
	struct tracked_path *source = event->old_path ? note(tracker, event->old_path) : NULL;
	struct tracked_path *item = note(tracker, event->path);
	if (!item)
		return;

	if (source)
		source->of_name = true;
	item->of_name |= !is_write && event->kind != FEED_ALTERED;
	item->appeared |= event->kind == FEED_CREATED || event->kind == FEED_MOVED;
	item->written |= is_write || (source && source->written);

	/* It may have been another name for any file, and it is too late to ask which. */
	if (event->kind == FEED_DELETED && item->appeared && item->written)
		tracker->incomplete = true;
}

void tracker_init(struct tracker *tracker, struct feed *feed)
{
	*tracker = (struct tracker){ .feed = feed,
				     .subscriber = { wants, take, tracker },
				     .lock = PTHREAD_MUTEX_INITIALIZER };
}

void tracker_release(struct tracker *tracker)
{
	feed_unsubscribe(tracker->feed, &tracker->subscriber);
	path_map_clear(&tracker->folders);
	path_map_clear(&tracker->items);
}

static void swap(struct tracker *tracker, struct path_map *ours, struct path_map *other)
{
	HOLD(&tracker->lock);
	const struct path_map former = *ours;

	*ours = *other;
	*other = former;
}

int tracker_follow(struct tracker *tracker, struct search_inventory *inventory)
{
	auto_path_map struct path_map folders = { 0 };

	const int r = inventory_follow(inventory, &folders);
	if (r < 0)
		return r;

	swap(tracker, &tracker->folders, &folders);
	if (tracker->subscribed) {
		feed_reconsider(tracker->feed, &tracker->subscriber);
	} else if (feed_subscribe(tracker->feed, &tracker->subscriber) == 0) {
		tracker->subscribed = true;
		tracker->was_blind = false;
		inventory_doubt_all(inventory);
	}
	return 0;
}

static void deliver_item(void *record, void *context)
{
	const struct tracked_path *item = record;
	struct search_inventory *inventory = context;
	struct inventory_entry *entry = inventory_find(inventory, item->key.path);
	struct stat status;

	inventory_doubt(inventory, item->key.path, item->of_name);
	if (entry && item->written) {
		entry->place = 0;
		entry->distrusted = true;
	}

	/* A file that gains a name has no event under its old one. */
	if (item->appeared && inventory->root && !inventory->root->doubted &&
	    file_stat_beneath(inventory->root_fd, item->key.path, &status) == 0 &&
	    S_ISREG(status.st_mode) && status.st_nlink > 1)
		inventory_doubt_all(inventory);
}

static bool take_incomplete(struct tracker *tracker)
{
	HOLD(&tracker->lock);
	const bool incomplete = tracker->incomplete;

	tracker->incomplete = false;
	return incomplete;
}

void tracker_deliver(struct tracker *tracker, struct search_inventory *inventory)
{
	auto_path_map struct path_map items = { 0 };
	const bool is_blind = feed_catch_up(tracker->feed, &tracker->subscriber) < 0;

	swap(tracker, &tracker->items, &items);
	if (take_incomplete(tracker) || is_blind || tracker->was_blind)
		inventory_doubt_all(inventory);
	tracker->was_blind = is_blind;
	path_map_each(&items, deliver_item, inventory);
}
