#include "journal/tally.h"

#include "policy/presets.h"
#include "shared/text/text.h"

const char *const tally_names[TALLY_KINDS] = { "added", "modified", "deleted", "moved" };

enum tally_kind tally_kind_of(const struct path_change *change)
{
	if (change->moved_from)
		return TALLY_MOVED;
	if (!change->was)
		return TALLY_ADDED;
	return change->now ? TALLY_MODIFIED : TALLY_DELETED;
}

static void add(struct tally_row *row, const char *path)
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

static void count(struct run_tally *tally, const struct path_change *change)
{
	if (path_is_in_git(change->key.path)) {
		tally->in_git++;
		tally->refreshed_indexes += is_index_refresh(change);
		return;
	}
	add(&tally->rows[tally_kind_of(change)], change->key.path);
	if (change->now && presets_match_at_any_depth(change->key.path))
		add(&tally->running_code, change->key.path);
}

int tally_run(const struct journal *journal, uint64_t run, struct run_tally *ret_tally,
	      struct error *error)
{
	auto_history struct history *history = NULL;
	auto_changes struct changes changes = { 0 };

	int r = history_load(journal, &(struct history_query){ .run = run }, &history, error);
	if (r < 0)
		return r;

	r = changes_list(history, &changes);
	if (r < 0)
		return error_wrap(error, r, "cannot list the run's changes");

	*ret_tally = (struct run_tally){ 0 };
	if (history->root->was.mode != history->root->now.mode)
		add(&ret_tally->rows[TALLY_MODIFIED], ".");
	for (size_t i = 0; i < changes.count; i++)
		if (!changes.items[i]->moved_to)
			count(ret_tally, changes.items[i]);
	return 0;
}

int tally_load(const char *state_folder, uint64_t run, struct run_tally *ret_tally,
	       struct error *error)
{
	auto_journal struct journal journal = JOURNAL_INIT;

	return journal_load(&journal, state_folder, error)
		       ?: tally_run(&journal, run, ret_tally, error);
}

size_t tally_total(const struct run_tally *tally)
{
	size_t total = 0;

	for (enum tally_kind kind = 0; kind < TALLY_KINDS; kind++)
		total += tally->rows[kind].count;
	return total;
}
