/* Turns a history into a list of changed paths, and counts those. */
#include "journal/changes.h"

#include "policy/names.h"
#include "shared/fs/draft.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

bool path_filter_covers(const struct path_filter *filter, const char *path)
{
	for (size_t i = 0; i < filter->count; i++)
		if (path_below(path, filter->paths[i]))
			return true;
	return filter->count == 0;
}

bool path_is_in_git(const char *path)
{
	char name[NAME_MAX + 1];

	while (path_next(&path, name))
		if (text_equal(name, ".git"))
			return true;
	return false;
}

static int add_side(struct path_map *map, const struct history_slot *slot, enum history_time when)
{
	struct history_item *item = when == HISTORY_WAS ? slot->was : slot->now;
	char path[PATH_MAX];

	if (!item || slot_path(slot, when, path) < 0)
		return 0;

	struct path_change *change = path_map_put(map, path, sizeof(*change));
	if (!change)
		return -ENOMEM;
	*(when == HISTORY_WAS ? &change->was : &change->now) = item;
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
static bool is_swept_draft(const struct change_list *changes, const struct path_change *change)
{
	struct stat status;

	return !change->was && draft_is_path(change->key.path) &&
	       file_stat_beneath(changes->root_fd, change->key.path, &status) == -ENOENT;
}

static void collect(void *record, void *context)
{
	struct path_change *change = record;
	struct change_list *changes = context;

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
	    slot_path(to->now->origin, HISTORY_WAS, path) < 0)
		return;

	struct path_change *from = path_map_get(map, path);
	if (from && !from->now && !from->moved_to &&
	    path_is_in_git(path) == path_is_in_git(to->key.path)) {
		from->moved_to = to;
		to->moved_from = from;
	}
}

int changes_list(struct history *history, struct change_list *ret_changes)
{
	struct path_map *map = &ret_changes->map;

	int r = history_explore_moved(history);
	ret_changes->root_fd = history->journal->root_fd;
	for (const struct history_slot *slot = history->slots; r == 0 && slot; slot = slot->next) {
		r = add_side(map, slot, HISTORY_WAS);
		if (r == 0)
			r = add_side(map, slot, HISTORY_NOW);
	}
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

void changes_release(struct change_list *changes)
{
	path_map_clear(&changes->map);
	free(changes->items);
}

const char *const tally_names[TALLY_KINDS] = { "added", "modified", "deleted", "moved" };

enum tally_kind tally_kind_of(const struct path_change *change)
{
	if (change->moved_from)
		return TALLY_MOVED;
	if (!change->was)
		return TALLY_ADDED;
	return change->now ? TALLY_MODIFIED : TALLY_DELETED;
}

static void add_to_row(struct tally_row *row, const char *path)
{
	if (row->count < TALLY_PATHS)
		text_escape(path, row->paths[row->count], sizeof(*row->paths));
	row->count++;
}

static bool is_index_refresh(const struct path_change *change)
{
	return change->was && change->now && change->was != change->now &&
	       change->was->was.size == change->now->now.size &&
	       path_is_git_index(change->key.path);
}

static void count_change(struct run_tally *tally, const struct path_change *change)
{
	if (path_is_in_git(change->key.path)) {
		tally->in_git++;
		tally->refreshed_indexes += is_index_refresh(change);
		return;
	}
	add_to_row(&tally->rows[tally_kind_of(change)], change->key.path);
	if (change->now && code_paths_match_at_any_depth(change->key.path))
		add_to_row(&tally->running_code, change->key.path);
}

int tally_run(const struct journal *journal, uint64_t run, struct run_tally *ret_tally,
	      struct error *error)
{
	auto_history struct history *history = NULL;
	auto_changes struct change_list changes = { 0 };

	int r = history_load(journal, &(struct history_query){ .run = run }, &history, error);
	if (r < 0)
		return r;

	r = changes_list(history, &changes);
	if (r < 0)
		return error_wrap(error, r, "cannot list the run's changes");

	*ret_tally = (struct run_tally){ 0 };
	if (history->root->was.mode != history->root->now.mode)
		add_to_row(&ret_tally->rows[TALLY_MODIFIED], ".");
	for (size_t i = 0; i < changes.count; i++)
		if (!changes.items[i]->moved_to)
			count_change(ret_tally, changes.items[i]);
	return 0;
}

int tally_load(const char *state_folder, uint64_t run, struct run_tally *ret_tally,
	       struct error *error)
{
	auto_journal struct journal journal = JOURNAL_INIT;

	const int r = journal_load(&journal, state_folder, error);
	if (r < 0)
		return r;
	return tally_run(&journal, run, ret_tally, error);
}

size_t tally_total(const struct run_tally *tally)
{
	size_t total = 0;

	for (enum tally_kind kind = 0; kind < TALLY_KINDS; kind++)
		total += tally->rows[kind].count;
	return total;
}

/* Returns 1 if the run is one that journal_find_latest looks for. */
static int is_wanted_run(const struct journal *journal, uint64_t number, const char *checkpoint,
			 struct error *error)
{
	auto_run_log struct run_log *run = NULL;
	struct run_tally tally;

	int r = run_log_open(journal->fd, number, &run, error);
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	if (checkpoint)
		return run_log_find_checkpoint(run, checkpoint) != 0;
	if (run->header->undoes)
		return 0;

	r = tally_run(journal, number, &tally, error);
	if (r < 0)
		return r;
	return tally_total(&tally) + tally.in_git > tally.refreshed_indexes;
}

int journal_find_latest(const struct journal *journal, const char *checkpoint, uint64_t *ret_run,
			struct error *error)
{
	*ret_run = 0;
	for (size_t i = journal->runs.count; i-- > 0;) {
		const int r = is_wanted_run(journal, journal->runs.items[i], checkpoint, error);
		if (r < 0)
			return r;
		if (r > 0) {
			*ret_run = journal->runs.items[i];
			return 0;
		}
	}
	if (checkpoint)
		return error_set(error, -ENOENT,
				 "no run has a checkpoint \"%.80s\"; see wardfs runs", checkpoint);
	return 0;
}
