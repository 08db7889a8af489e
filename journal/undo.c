/*
 * The order of an undo. First the run's new files go, which may have filled the disk. Then names
 * are given back, from the top down, so that each folder is in place before what belongs in it.
 * Then the rest of what the run added goes, from the bottom up. Last come contents and attributes,
 * those of folders again from the bottom up, since a mode can close one.
 */
#include "journal/undo.h"

#include <fcntl.h>
#include <sys/file.h>

#include "control/client.h"
#include "journal/groups.h"
#include "journal/own_run.h"
#include "shared/fs/file.h"

struct task {
	struct slot *slot; /* NULL for the root */
	size_t depth;
};

struct phase {
	bool (*applies)(const struct slot *slot);
	int (*perform)(struct hands *hands, struct slot *slot);
	enum tense tense;
	bool deepest_first;
};

static bool is_in_place(const struct item *item)
{
	const struct slot *slot = item->names;

	while (slot && slot->was != item)
		slot = slot->next_name;
	return slot != NULL;
}

/* The last name of something that was there before the run never goes. */
static bool is_surplus(const struct slot *slot)
{
	return slot->now && slot->now != slot->was && plan_includes(slot->now) &&
	       (slot->now->is_created || is_in_place(slot->now));
}

static bool is_new_file(const struct slot *slot)
{
	return !slot->was && is_surplus(slot) && slot->now->is_created &&
	       !item_is_folder(slot->now);
}

static bool lacks_its_item(const struct slot *slot)
{
	return slot->was && slot->was != slot->now && plan_includes(slot->was);
}

static int make_way(struct hands *hands, struct slot *slot)
{
	char name[32];

	if (!slot->now)
		return 0;
	if (!item_is_folder(slot->now) && is_surplus(slot))
		return hands_remove(hands, slot);

	snprintf(name, sizeof(name), UNDO_ASIDE_PREFIX "%08x", arc4random());
	struct slot *aside = history_slot(hands->history, slot->folder, name);
	return aside ? hands_move(hands, slot, aside) : -ENOMEM;
}

static int give_back(struct hands *hands, struct slot *slot)
{
	const int r = make_way(hands, slot);
	struct slot *stray = item_stray_name(slot->was);

	if (r < 0)
		return r;
	if (stray)
		return hands_move(hands, stray, slot);
	return slot->was->names ? hands_link(hands, slot->was->names, slot)
				: hands_create(hands, slot);
}

static bool is_changed_file(const struct slot *slot)
{
	return slot->now && slot->now == slot->was && !item_is_folder(slot->now) &&
	       item_is_changed(slot->now) && plan_includes(slot->now);
}

static bool is_folder(const struct slot *slot)
{
	return item_is_folder(slot->now);
}

static int finish_folder(struct hands *hands, struct slot *slot)
{
	return hands_finish_folder(hands, slot ? slot->now : hands->history->root);
}

static const struct phase phases[] = {
	{ is_new_file, hands_remove, TENSE_NOW, false },
	{ lacks_its_item, give_back, TENSE_WAS, false },
	{ is_surplus, hands_remove, TENSE_NOW, true },
	{ is_changed_file, hands_rewrite, TENSE_NOW, false },
	{ is_folder, finish_folder, TENSE_NOW, true },
};

static void attempt(struct plan *plan, struct hands *hands, const struct phase *phase,
		    struct slot *slot)
{
	char path[PATH_MAX] = ".";

	if (plan->steps_taken)
		++*plan->steps_taken;

	/* An earlier task may have seen to it, through another name. */
	int r = !slot || phase->applies(slot) ? phase->perform(hands, slot) : 0;
	if (r == 0)
		return;
	if (r == RECORDER_FAILED)
		r = recorder_failure(hands->recorder);

	if (slot)
		slot_path(slot, phase->tense, path);
	if (r == HOST_REFUSES)
		plan_add_action(plan, ACTION_LEAVE, path, NULL, LEFT_FORBIDDEN);
	else if (r == RECORDER_FULL)
		plan_add_action(plan, ACTION_FAILED, path, NULL,
				"what it replaces does not fit maxJournalBytes");
	else if (r == -ESTALE || r == -EEXIST || r == -ENOTEMPTY)
		plan_add_action(plan, ACTION_LEAVE, path, NULL,
				r == -ENOTEMPTY ? LEFT_HOLDS : LEFT_CHANGED);
	else
		plan_add_action(plan, ACTION_FAILED, path, NULL, strerrordesc_np(-r));
}

static int compare_depths(const void *a, const void *b)
{
	return TREE_COMPARE(((const struct task *)a)->depth, ((const struct task *)b)->depth);
}

static int run_phase(struct plan *plan, struct hands *hands, const struct phase *phase)
{
	char path[PATH_MAX];
	size_t count = 0;

	for (const struct slot *slot = plan->history->slots; slot; slot = slot->next)
		count += phase->applies(slot);

	auto_free struct task *tasks = calloc(count + 1, sizeof(*tasks));
	if (!tasks)
		return -ENOMEM;

	/* A path is longer than that of its folder, which is all the order that is needed. */
	struct task *task = tasks;
	for (struct slot *slot = plan->history->slots; slot; slot = slot->next) {
		if (phase->applies(slot)) {
			slot_path(slot, phase->tense, path);
			*task++ = (struct task){ slot, strlen(path) };
		}
	}
	qsort(tasks, count, sizeof(*tasks), compare_depths);

	for (size_t i = 0; i < count; i++)
		attempt(plan, hands, phase, tasks[phase->deepest_first ? count - 1 - i : i].slot);
	return 0;
}

int undo_carry_out(struct plan *plan, struct hands *hands)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < COUNT_OF(phases); i++)
		r = run_phase(plan, hands, &phases[i]);
	attempt(plan, hands, &phases[COUNT_OF(phases) - 1], NULL);
	return r;
}

/* A live run's later changes must go into later steps than ours, not update its earlier ones. */
static void interrupt_run(const struct history *history)
{
	if (history->runs[0]->is_live)
		control_mark_checkpoint(history->journal->state_folder,
					history->runs[0]->header->number, "");
}

static bool has_newer_intent(const struct journal *journal)
{
	auto_close const int fd = file_open_beneath(journal->fd, JOURNAL_INTENT, O_RDONLY);
	char version[24] = "";

	return fd >= 0 && file_read_at(fd, version, sizeof(version) - 1, 0) > 0 &&
	       strtoull(version, NULL, 10) > JOURNAL_VERSION;
}

int undo_lock(const struct journal *journal, struct error *error)
{
	const int r = checked(flock(journal->fd, LOCK_EX | LOCK_NB));

	if (r == -EWOULDBLOCK)
		return error_set(error, r, "another undo is at work in %s; try again after it",
				 journal->workspace);
	if (r < 0)
		return error_wrap(error, r, "cannot lock the journal");
	if (has_newer_intent(journal))
		return error_set(error, -EPROTO,
				 "an undo by a newer wardfs was killed; run `wardfs runs` of that "
				 "version to finish it");
	return 0;
}

int undo_perform(struct plan *plan, const struct undo_options *options, uint64_t *ret_run,
		 struct error *error)
{
	struct history *history = plan->history;
	const struct journal *journal = history->journal;
	const struct run_plan run = { journal->workspace, options->agent, "undo",
				      history->runs[0]->header->number };
	scoped(recorder_close_scoped) struct recorder *recorder = NULL;
	struct hands hands = { .history = history };

	int r = own_run_open(journal->state_folder, &run, &recorder,
			     options->audited ? &hands.audit : NULL, error);
	if (r < 0)
		return r;

	*ret_run = recorder_run(recorder);
	hands.recorder = recorder;
	interrupt_run(history);
	r = undo_carry_out(plan, &hands);
	interrupt_run(history);

	const int closed = hands.audit ? audit_log_close(hands.audit, error) : 0;
	return r < 0 ? error_wrap(error, r, "cannot finish the undo; run it again") : closed;
}
