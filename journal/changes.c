#include "journal/changes.h"

#include "shared/fs/draft.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

bool choice_covers(const struct choice *choice, const char *path)
{
	for (size_t i = 0; i < choice->count; i++)
		if (path_below(path, choice->paths[i]))
			return true;
	return choice->count == 0;
}

bool path_is_in_git(const char *path)
{
	char name[NAME_MAX + 1];

	while (path_next(&path, name))
		if (text_equal(name, ".git"))
			return true;
	return false;
}

static int add_side(struct path_map *map, const struct slot *slot, enum tense tense)
{
	struct item *item = tense == TENSE_WAS ? slot->was : slot->now;
	char path[PATH_MAX];

	if (!item || slot_path(slot, tense, path) < 0)
		return 0;

	struct path_change *change = path_map_put(map, path, sizeof(*change));
	if (!change)
		return -ENOMEM;
	*(tense == TENSE_WAS ? &change->was : &change->now) = item;
	return 0;
}

static bool differs(const struct path_change *change)
{
	if (item_is_folder(change->was) && item_is_folder(change->now))
		return change->was->is_described && change->now->is_described &&
		       change->was->was.mode != change->now->now.mode;
	return change->was != change->now || (change->now && item_is_changed(change->now));
}

/* The guard removes drafts without a step. One that is still there is a change like any other. */
static bool is_swept_draft(const struct changes *changes, const struct path_change *change)
{
	struct stat status;

	return !change->was && draft_is_path(change->key.path) &&
	       file_stat_beneath(changes->root_fd, change->key.path, &status) == -ENOENT;
}

static void collect(void *record, void *context)
{
	struct path_change *change = record;
	struct changes *changes = context;

	if (!differs(change) || is_swept_draft(changes, change))
		return;

	while (changes->count) {
		const struct path_change *last = changes->items[changes->count - 1];

		if ((last->was && !item_is_folder(last->was)) ||
		    (last->now && !item_is_folder(last->now)) ||
		    !path_below(change->key.path, last->key.path))
			break;
		changes->count--;
	}
	changes->items[changes->count++] = change;
}

static void pair_move(const struct path_map *map, struct path_change *to)
{
	char path[PATH_MAX];

	if (to->was || item_is_folder(to->now) || !to->now->origin ||
	    slot_path(to->now->origin, TENSE_WAS, path) < 0)
		return;

	struct path_change *from = path_map_get(map, path);
	if (from && !from->now && !from->moved_to &&
	    path_is_in_git(path) == path_is_in_git(to->key.path)) {
		from->moved_to = to;
		to->moved_from = from;
	}
}

int changes_list(struct history *history, struct changes *ret_changes)
{
	struct path_map *map = &ret_changes->map;

	int r = history_explore_moved(history);
	ret_changes->root_fd = history->journal->root_fd;
	for (const struct slot *slot = history->slots; r == 0 && slot; slot = slot->next)
		r = add_side(map, slot, TENSE_WAS) ?: add_side(map, slot, TENSE_NOW);
	if (r < 0)
		return r;

	ret_changes->items = calloc(map->count + 1, sizeof(struct path_change *));
	if (!ret_changes->items)
		return -ENOMEM;

	path_map_each(map, collect, ret_changes);
	for (size_t i = 0; i < ret_changes->count; i++)
		pair_move(map, ret_changes->items[i]);
	return 0;
}

void changes_release(struct changes *changes)
{
	path_map_clear(&changes->map);
	free(changes->items);
}
