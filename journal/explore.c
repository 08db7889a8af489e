/* What a history needs to know of the disk, because the run changed it without naming it. */
#include "journal/history.h"
#include "journal/walk.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"

struct exploration {
	struct history *history;
	const char *on_disk;
	const char *in_tree;
};

static int add_unknown(const char *path, UNUSED const struct dirent *entry, void *context)
{
	const struct exploration *exploration = context;
	struct history *history = exploration->history;
	char in_tree[PATH_MAX];
	struct stat status;

	if (path_join(in_tree, exploration->in_tree, path_below(path, exploration->on_disk)) < 0)
		return 1;

	/* A folder that was made or moved here is explored in its own right, if at all. */
	const struct slot *known = history_find(history, in_tree);
	if (known)
		return known->was != known->now || !item_is_folder(known->now);
	if (file_stat_beneath(history->journal->root_fd, path, &status) < 0)
		return 1;

	const struct image image = image_of(&status);
	struct slot *slot = history_reach(history, in_tree, 0);
	struct item *item = slot ? history_add_item(history, &image) : NULL;
	if (!item)
		return -ENOMEM;
	slot_admit(slot, item);
	return 0;
}

int history_explore_moved(struct history *history)
{
	const int root_fd = history->journal->root_fd;
	char was[PATH_MAX];
	char now[PATH_MAX];
	int r = 0;

	for (const struct item *item = history->items; r == 0 && item; item = item->next) {
		struct stat status;

		if (!item_is_folder(item) || item->origin == item->names ||
		    item_path(history, item, TENSE_WAS, was) < 0 ||
		    item_path(history, item, TENSE_NOW, now) < 0)
			continue;

		/* An undo may have moved it back. */
		const bool is_back = file_stat_beneath(root_fd, was, &status) == 0 &&
				     file_id_matches(item->id, &status);
		struct exploration exploration = { history, is_back ? was : now, now };
		r = walk_tree(root_fd, exploration.on_disk, add_unknown, &exploration);
	}
	return r;
}

struct search {
	struct history *history;
	void *wanted;
	bool for_renames;
};

struct wanted {
	uint64_t inode;
	struct item *item;
};

static int compare_inodes(const void *a, const void *b)
{
	return TREE_COMPARE(((const struct wanted *)a)->inode, ((const struct wanted *)b)->inode);
}

static struct item *find_wanted(const struct search *search, uint64_t inode)
{
	const struct wanted *wanted =
		tree_find(&search->wanted, &(struct wanted){ inode, NULL }, compare_inodes);

	return wanted ? wanted->item : NULL;
}

static int want(struct search *search, uint64_t inode, struct item *item)
{
	auto_free struct wanted *wanted = malloc(sizeof(*wanted));
	if (!wanted)
		return -ENOMEM;

	wanted->inode = inode;
	struct wanted **place = tsearch(wanted, &search->wanted, compare_inodes);
	if (!place)
		return -ENOMEM;
	(*place)->item = item;
	if (*place == wanted)
		wanted = NULL;
	return 0;
}

/* A file that a later run deleted, and an undo put back, has another inode. */
static int want_successors(struct search *search, uint64_t number)
{
	auto_run struct run *run = NULL;
	struct error error;
	int r = 0;

	if (number <= search->history->runs[0]->header->number ||
	    run_open(search->history->journal->fd, number, &run, &error) < 0 ||
	    !run->header->undoes)
		return 0;

	for (const struct step *step = NULL; r == 0 && (step = run_next(run, step));) {
		struct item *item =
			step->kind == STEP_CREATE ? find_wanted(search, step->before.inode) : NULL;

		if (item)
			r = want(search, step->after.inode, item);
	}
	return r;
}

static int add_name(const char *path, const struct dirent *entry, void *context)
{
	struct search *search = context;
	struct history *history = search->history;
	struct stat status;

	if (entry->d_type == DT_DIR) {
		char absolute[PATH_MAX];

		return path_join(absolute, history->journal->workspace, path) < 0 ||
		       path_below(absolute, history->journal->state_folder);
	}

	struct item *item = find_wanted(search, entry->d_ino);
	if (!item || history_find(history, path) ||
	    file_stat_beneath(history->journal->root_fd, path, &status) < 0)
		return 0;

	/* Once all its names have gone, its number may be another file's. */
	const struct image image = image_of(&status);
	if (!item_is_as_left(item, &image))
		return 0;
	/* A rename that came after the run's last change is someone's later work. */
	if (search->for_renames && image.changed_ns != item->now.changed_ns)
		return 0;

	struct slot *slot = history_reach(history, path, 0);
	if (!slot)
		return -ENOMEM;
	(search->for_renames ? slot_adopt : slot_admit)(slot, item);
	return 0;
}

static bool has_unknown_names(const struct item *item)
{
	unsigned known = 0;

	for (const struct slot *slot = item->names; slot; slot = slot->next_name)
		known++;
	return !item_is_folder(item) && !item->is_created && item->links > known &&
	       (item->attributes.step || !item->origin);
}

int history_find_links(struct history *history)
{
	struct search search = { .history = history };
	int r = 0;

	for (struct item *item = history->items; r == 0 && item; item = item->next)
		if (has_unknown_names(item))
			r = want(&search, item->id.inode, item);
	for (size_t i = 0; r == 0 && search.wanted && i < history->journal->runs.count; i++)
		r = want_successors(&search, history->journal->runs.items[i]);
	if (r == 0 && search.wanted)
		r = walk_tree(history->journal->root_fd, "", add_name, &search);
	tdestroy(search.wanted, free);
	return r;
}

static bool has_lost_its_name(const struct history *history, const struct item *item)
{
	char path[PATH_MAX];
	struct stat status;

	return !item_is_folder(item) && item_is_changed(item) && item->links == 1 &&
	       item_path(history, item, TENSE_NOW, path) == 0 &&
	       file_stat_beneath(history->journal->root_fd, path, &status) == -ENOENT;
}

int history_follow_renames(struct history *history)
{
	struct search search = { .history = history, .for_renames = true };
	int r = 0;

	for (struct item *item = history->items; r == 0 && item; item = item->next)
		if (has_lost_its_name(history, item))
			r = want(&search, item->id.inode, item);
	if (r == 0 && search.wanted)
		r = walk_tree(history->journal->root_fd, "", add_name, &search);
	tdestroy(search.wanted, free);
	return r;
}
