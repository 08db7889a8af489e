/* Builds a history by going through the steps of a run and its undos, in order of time. */
#include <inttypes.h>

#include "journal/history.h"

struct replay {
	struct history *history;
	struct source source;
	struct slot *slot; /* of the step's path; NULL for the root, or a file without a name */
};

static int compare_ids(const void *a, const void *b)
{
	return file_id_compare(*(const struct file_id *)a, *(const struct file_id *)b);
}

static void unindex(struct history *history, const struct item *item)
{
	if (tree_find(&history->by_id, item, compare_ids) == item)
		tdelete(item, &history->by_id, compare_ids);
}

/* An inode number may have passed to it from another item. */
static int index_item(struct history *history, struct item *item, struct file_id id)
{
	if (file_id_compare(item->id, id) != 0)
		unindex(history, item);
	item->id = id;

	void **place = tsearch(item, &history->by_id, compare_ids);
	if (!place)
		return -ENOMEM;
	*place = item;
	return 0;
}

/* Whatever changes it next will keep it anew. */
static void forget_changes(struct item *item)
{
	item->attributes = item->content = (struct source){ 0 };
	item->is_written = item->is_altered = item->content_has_changed = false;
}

/* Makes IMAGE how the item was. */
static void rebase(struct item *item, const struct image *image)
{
	item->is_partial |=
		item->is_described && (item->is_created || item->is_written || item->is_altered);
	item->was = item->now = *image;
	forget_changes(item);
	item->is_contested = item->is_overtaken = false;
	item->is_described = true;
	if (item->is_created && item->names)
		slot_admit(item->names, item);
}

static struct item *meet_stranger(const struct replay *replay)
{
	struct item *item = history_add_item(replay->history, &replay->source.step->before);
	struct slot *slot = replay->slot;

	if (!item || !slot)
		return item;
	item->is_created = slot->now && slot->now->is_created && slot_is_git_index(slot);
	if (item->is_created)
		slot_fill(slot, item);
	else
		slot_admit(slot, item);
	return item;
}

static struct item *meet_folder(const struct replay *replay)
{
	const struct step *step = replay->source.step;
	struct slot *slot = replay->slot;

	if (slot && slot_lost_folder(slot))
		slot_fill(slot, slot->was);

	struct item *item = slot ? slot->now : replay->history->root;
	if ((step->flags & STEP_NAMELESS) || !item_is_folder(item))
		return meet_stranger(replay);
	if (!item->is_described || !item_is_as_left(item, &step->before))
		rebase(item, &step->before);
	else if (!folder_has_own_time(item, &step->before))
		item->has_others_time = true;
	return item;
}

static struct item *meet_file(const struct replay *replay)
{
	const struct step *step = replay->source.step;
	const struct file_id id = image_id(&step->before);
	struct item *known = tree_find(&replay->history->by_id, &id, compare_ids);
	struct slot *slot = replay->slot;
	struct item *item = slot ? slot->now : known;

	if (item && item_is_as_left(item, &step->before))
		return item;
	if (slot && known && item_is_as_left(known, &step->before)) {
		if (known->is_created)
			slot_fill(slot, known);
		else if (known->links == 1 && known->names && step->before.links == 1)
			slot_adopt(slot, known);
		else
			slot_admit(slot, known);
		return known;
	}
	if (!item || item != known || (item->now.mode ^ step->before.mode) & S_IFMT ||
	    (slot && slot_is_git_index(slot)))
		return meet_stranger(replay);

	/* Of a file that never held still, the last copy is the best there is. */
	if (!item->is_contested || (step->flags & STEP_HAS_CONTENT))
		rebase(item, &step->before);
	return item;
}

/*
 * Whether the step put back the very state that this history starts at. Its image cannot tell,
 * since a run can give any content the former size and time.
 */
static bool restores(const struct step *step, const struct item *item)
{
	const bool writes = step->flags & STEP_WRITTEN;
	const struct keeping kept = item_keeping(item, writes);

	if (!(step->flags & STEP_RESTORED) || item->is_created ||
	    kept.attributes_ns != step->restored.attributes_ns ||
	    kept.content_ns != step->restored.content_ns)
		return false;
	return writes ? kept.content_ns || item->was.size == 0 : !item->is_written;
}

static struct item *find_returning(const struct step *step, const struct slot *slot)
{
	struct item *const candidates[] = { slot->was, slot->gone };

	for (size_t i = 0; i < COUNT_OF(candidates); i++)
		if (candidates[i] && !candidates[i]->names && restores(step, candidates[i]))
			return candidates[i];

	/* A folder that is made again is the same: what others put in it must not block undo. */
	const bool is_lost = item_is_folder(slot->was) && !slot->was->names;
	return is_lost && S_ISDIR(step->after.mode) ? slot->was : NULL;
}

static struct item *meet_created(const struct replay *replay)
{
	const struct step *step = replay->source.step;
	struct item *item = find_returning(step, replay->slot);

	if (item)
		item->is_altered = true;
	else if ((item = history_add_item(replay->history, &step->after)))
		item->is_created = true;
	slot_fill(replay->slot, item);
	return item;
}

static struct item *meet(const struct replay *replay)
{
	const struct step *step = replay->source.step;

	if (step->kind == STEP_CREATE)
		return meet_created(replay);
	return S_ISDIR(step->before.mode) ? meet_folder(replay) : meet_file(replay);
}

static void absorb(const struct replay *replay, struct item *item)
{
	const struct step *step = replay->source.step;
	const unsigned flags = step->flags;

	/* Its rollback will name the batch's own copy of a file, so that counts among equals. */
	const bool supersedes =
		step->batch && !item_is_folder(item) && !item->is_written && !item->is_altered;
	if ((supersedes || !item->attributes.step) && (flags & (STEP_HAS_ATTRIBUTES | STEP_TAKEN)))
		item->attributes = replay->source;
	if ((supersedes || !item->content.step) && !item->content_has_changed &&
	    (flags & STEP_HAS_CONTENT))
		item->content = replay->source;

	item->content_has_changed |= (flags & STEP_WRITTEN) != 0;
	item->is_written |= (flags & STEP_WRITTEN) != 0;
	item->is_altered |= (flags & STEP_ALTERED) != 0;
	item->is_contested |= (flags & STEP_CONTESTED) != 0;
	item->unsettled_ns = step->changing_ns;
	item->now = step->after;
	item->links = step->before.links + (step->kind == STEP_LINK) - (step->kind == STEP_REMOVE);
	if (restores(step, item))
		forget_changes(item);
}

static int change_names(const struct replay *replay, struct item *item)
{
	const struct step *step = replay->source.step;
	struct slot *from = replay->slot;

	if (step->kind == STEP_CHANGE)
		return 0;
	if (from && step->kind != STEP_LINK)
		from->folder->touched_ns = step->time_ns;
	if (from && step->kind == STEP_REMOVE) {
		slot_fill(from, NULL);
		from->gone = item;
		if (item->links == 0)
			unindex(replay->history, item);
	}
	if (step->kind < STEP_MOVE)
		return 0;

	struct slot *to = history_reach(replay->history, step_path2(step), step->time_ns);
	if (!to)
		return -ENOMEM;
	to->folder->touched_ns = step->time_ns;
	if (step->kind != STEP_LINK)
		slot_fill(from, step->kind == STEP_EXCHANGE ? to->now : NULL);
	slot_fill(to, item);
	return 0;
}

/* Times are too coarse to show every change, so those that the log knows of are noted. */
static void note_bystander(struct history *history, const struct step *step)
{
	const struct file_id id = image_id(&step->before);
	struct item *item = tree_find(&history->by_id, &id, compare_ids);

	if (item_is_folder(item))
		item->has_others_time = true;
	else if (item && !(step->flags & STEP_RESTORED))
		item->is_overtaken |=
			step->kind == STEP_REMOVE || (step->flags & (STEP_WRITTEN | STEP_ALTERED));
}

static int apply(struct history *history, struct source source)
{
	const struct step *step = source.step;
	struct replay replay = { history, source, NULL };

	if (step->state != STEP_DONE || step->kind < STEP_CREATE ||
	    step->time_ns < history->since_ns)
		return 0;
	if (history->batch && step->batch != history->batch) {
		note_bystander(history, step);
		return 0;
	}
	if (*step->text && !(replay.slot = history_reach(history, step->text, step->time_ns)))
		return -ENOMEM;
	if (!replay.slot && step->kind != STEP_CHANGE && step->kind != STEP_LINK)
		return -EBADMSG;

	struct item *item = meet(&replay);
	if (!item || index_item(history, item, image_id(&step->after)) < 0)
		return -ENOMEM;

	absorb(&replay, item);
	return change_names(&replay, item);
}

static int replay_all(struct history *history)
{
	auto_free struct source *heads = calloc(history->run_count, sizeof(*heads));
	if (!heads)
		return -ENOMEM;

	for (size_t i = 0; i < history->run_count; i++)
		heads[i] = (struct source){ history->runs[i], run_next(history->runs[i], NULL) };
	if (history->batch)
		heads->step = run_step(heads->run, history->batch);

	for (;;) {
		struct source *first = heads;

		for (struct source *head = heads; head < heads + history->run_count; head++)
			if (head->step &&
			    (!first->step || head->step->time_ns < first->step->time_ns))
				first = head;
		if (!first->step)
			return 0;

		const int r = apply(history, *first);
		if (r < 0)
			return r;
		first->step = run_next(first->run, first->step);
	}
}

static bool bears_on(const struct history *history, const struct run *run)
{
	for (size_t i = 0; i < history->run_count; i++)
		if (history->runs[i]->header->number == run->header->undoes)
			return true;
	return false;
}

static int add_undos(struct history *history, struct error *error)
{
	const struct run_numbers *numbers = &history->journal->runs;

	for (size_t i = 0; i < numbers->count; i++) {
		auto_run struct run *run = NULL;

		if (numbers->items[i] <= history->runs[0]->header->number)
			continue;

		const int r = journal_open_run(history->journal, numbers->items[i], &run, error);
		if (r < 0 && r != -ENOENT && r != -EBADMSG)
			return r;
		if (r == 0 && bears_on(history, run))
			history->runs[history->run_count++] = take_ptr(&run);
	}
	return 0;
}

static int open_runs(struct history *history, const struct history_query *query,
		     struct error *error)
{
	const int r = journal_open_run(history->journal, query->run, &history->runs[0], error);
	if (r < 0)
		return r;

	history->run_count = 1;
	if (query->checkpoint &&
	    !(history->since_ns = run_find_checkpoint(history->runs[0], query->checkpoint)))
		return error_set(error, -ENOENT,
				 "run %" PRIu64 " has no checkpoint \"%.80s\"; see wardfs runs",
				 query->run, query->checkpoint);
	return query->with_undos ? add_undos(history, error) : 0;
}

int history_load(const struct journal *journal, const struct history_query *query,
		 struct history **ret_history, struct error *error)
{
	auto_history struct history *history = calloc(1, sizeof(*history));

	if (history) {
		history->journal = journal;
		history->batch = query->batch;
		history->last_slot = &history->slots;
		history->runs = calloc(journal->runs.count + 1, sizeof(struct run *));
		history->root = history_add_item(history, NULL);
	}
	if (!history || !history->runs || !history->root)
		return error_wrap(error, -ENOMEM, "cannot read the journal");

	int r = open_runs(history, query, error);
	if (r < 0)
		return r;

	r = replay_all(history);
	if (r < 0)
		return error_wrap(error, r, "cannot read the journal of run %" PRIu64, query->run);

	*ret_history = take_ptr(&history);
	return 0;
}
