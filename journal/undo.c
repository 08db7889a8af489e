/*
 * Carries out an undo, in this order. First the run's new files go, which may have filled the disk.
 * Then names are given back, from the top down, so that each folder is in place before what belongs
 * in it. Then the rest of what the run added goes, from the bottom up. Last come contents and
 * attributes, those of folders again from the bottom up, since a mode can close one.
 */
#include "journal/undo.h"

#include <argz.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>

#include "journal/recorder.h"
#include "shared/fs/file.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define INTENT_MAX_BYTES (16 * MIB) /* more than a command line holds */

struct undo_task {
	struct history_slot *slot; /* NULL for the root */
	size_t depth;
};

struct undo_phase {
	bool (*applies)(const struct history_slot *slot);
	int (*perform)(struct undo_context *undo, struct history_slot *slot);
	enum history_time when;
	bool deepest_first;
};

static bool is_in_place(const struct history_item *item)
{
	const struct history_slot *slot = item->names;

	while (slot && slot->was != item)
		slot = slot->next_name;
	return slot != NULL;
}

/* The last name of something that was there before the run never goes. */
static bool is_surplus(const struct history_slot *slot)
{
	return slot->now && slot->now != slot->was && plan_includes(slot->now) &&
	       (slot->now->is_created || is_in_place(slot->now));
}

static bool is_new_file(const struct history_slot *slot)
{
	return !slot->was && is_surplus(slot) && slot->now->is_created &&
	       !item_is_folder(slot->now);
}

static bool lacks_its_item(const struct history_slot *slot)
{
	return slot->was && slot->was != slot->now && plan_includes(slot->was);
}

static int make_way(struct undo_context *undo, struct history_slot *slot)
{
	char name[32];

	if (!slot->now)
		return 0;
	if (!item_is_folder(slot->now) && is_surplus(slot))
		return undo_remove_entry(undo, slot);

	snprintf(name, sizeof(name), UNDO_ASIDE_PREFIX "%08x", arc4random());
	struct history_slot *aside = history_add_slot(undo->history, slot->folder, name);
	return aside ? undo_move_entry(undo, slot, aside) : -ENOMEM;
}

static int restore_name(struct undo_context *undo, struct history_slot *slot)
{
	const int r = make_way(undo, slot);
	struct history_slot *stray = item_stray_name(slot->was);

	if (r < 0)
		return r;
	if (stray)
		return undo_move_entry(undo, stray, slot);
	return slot->was->names ? undo_link_entry(undo, slot->was->names, slot)
				: undo_create_entry(undo, slot);
}

static bool is_changed_file(const struct history_slot *slot)
{
	return slot->now && slot->now == slot->was && !item_is_folder(slot->now) &&
	       item_is_changed(slot->now) && plan_includes(slot->now);
}

static bool is_folder(const struct history_slot *slot)
{
	return item_is_folder(slot->now);
}

static int finish_folder(struct undo_context *undo, struct history_slot *slot)
{
	return undo_finish_folder(undo, slot ? slot->now : undo->history->root);
}

static const struct undo_phase phases[] = {
	{ is_new_file, undo_remove_entry, HISTORY_NOW, false },
	{ lacks_its_item, restore_name, HISTORY_WAS, false },
	{ is_surplus, undo_remove_entry, HISTORY_NOW, true },
	{ is_changed_file, undo_rewrite_file, HISTORY_NOW, false },
	{ is_folder, finish_folder, HISTORY_NOW, true },
};

static void attempt(struct undo_plan *plan, struct undo_context *undo,
		    const struct undo_phase *phase, struct history_slot *slot)
{
	char path[PATH_MAX] = ".";

	if (plan->steps_taken)
		++*plan->steps_taken;

	/* An earlier task may have seen to it, through another name. */
	int r = !slot || phase->applies(slot) ? phase->perform(undo, slot) : 0;
	if (r == 0)
		return;
	if (r == RECORDER_FAILED)
		r = recorder_failure(undo->recorder);

	if (slot)
		slot_path(slot, phase->when, path);
	if (r == UNDO_REFUSED)
		plan_add_action(plan, ACTION_LEAVE, path, NULL, LEFT_FORBIDDEN);
	else if (r == UNDO_AUDIT_FULL)
		plan_add_action(plan, ACTION_FAILED, path, NULL,
				"the audit has no room to record it");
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
	return TREE_COMPARE(((const struct undo_task *)a)->depth,
			    ((const struct undo_task *)b)->depth);
}

static int run_phase(struct undo_plan *plan, struct undo_context *undo,
		     const struct undo_phase *phase)
{
	char path[PATH_MAX];
	size_t count = 0;

	for (const struct history_slot *slot = plan->history->slots; slot; slot = slot->next)
		count += phase->applies(slot);

	auto_free struct undo_task *tasks = calloc(count + 1, sizeof(*tasks));
	if (!tasks)
		return -ENOMEM;

	/* A path is longer than that of its folder, which is all the order that is needed. */
	struct undo_task *task = tasks;
	for (struct history_slot *slot = plan->history->slots; slot; slot = slot->next) {
		if (phase->applies(slot)) {
			slot_path(slot, phase->when, path);
			*task++ = (struct undo_task){ slot, strlen(path) };
		}
	}
	qsort(tasks, count, sizeof(*tasks), compare_depths);

	for (size_t i = 0; i < count; i++)
		attempt(plan, undo, phase, tasks[phase->deepest_first ? count - 1 - i : i].slot);
	return 0;
}

int undo_carry_out(struct undo_plan *plan, struct undo_context *undo)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < COUNT_OF(phases); i++)
		r = run_phase(plan, undo, &phases[i]);
	attempt(plan, undo, &phases[COUNT_OF(phases) - 1], NULL);
	return r;
}

/* A live run's later changes must go into later steps than ours, not update its earlier ones. */
static void interrupt_run(const struct history *history, const struct undo_options *options)
{
	if (history->runs[0]->is_live)
		options->mark_checkpoint(history->journal->state_folder,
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

static int perform_as_run(struct undo_plan *plan, const struct undo_options *options,
			  uint64_t *ret_run, struct error *error)
{
	struct history *history = plan->history;
	const struct journal *journal = history->journal;
	const struct run_plan run = { journal->workspace, options->agent, "undo",
				      history->runs[0]->header->number };
	scoped(recorder_close_scoped) struct recorder *recorder = NULL;
	struct undo_context undo = { .history = history };

	int r = recorder_open_with_audit(journal->state_folder, &run, &recorder,
					 options->audited ? &undo.audit : NULL, error);
	if (r < 0)
		return r;

	*ret_run = recorder_run(recorder);
	undo.recorder = recorder;
	interrupt_run(history, options);
	r = undo_carry_out(plan, &undo);
	interrupt_run(history, options);

	const int closed = undo.audit ? audit_log_close(undo.audit, error) : 0;
	return r < 0 ? error_wrap(error, r, "cannot finish the undo; run it again") : closed;
}

enum intent_word {
	WORD_VERSION,
	WORD_RUN,
	WORD_CHECKPOINT,
	FIXED_WORDS
};

static void remove_intent(const struct journal *journal)
{
	unlinkat(journal->fd, JOURNAL_INTENT, 0);
}

/*
 * The intent file says what the undo at work was asked to do, for undo_finish_killed. Without room
 * for it an undo still goes ahead: it may make some.
 */
static void write_intent(const struct journal *journal, const struct history_query *query,
			 const struct path_filter *filter)
{
	auto_close const int fd = checked(openat(journal->fd, JOURNAL_INTENT,
						 O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));

	int r = fd;

	if (r >= 0)
		r = checked(dprintf(fd, "%d%c%" PRIu64 "%c%s%c", JOURNAL_VERSION, 0, query->run, 0,
				    query->checkpoint ?: "", 0));
	for (size_t i = 0; r >= 0 && i < filter->count; i++)
		r = file_write_all(fd, filter->paths[i], strlen(filter->paths[i]) + 1);
	if (r < 0)
		remove_intent(journal);
}

int undo_perform(struct undo_plan *plan, const struct history_query *query,
		 const struct path_filter *filter, const struct undo_options *options,
		 uint64_t *ret_run, struct error *error)
{
	const struct journal *journal = plan->history->journal;

	write_intent(journal, query, filter);
	const int r = perform_as_run(plan, options, ret_run, error);
	remove_intent(journal);
	return r;
}

static bool has_names_aside(const struct history *history)
{
	for (const struct history_slot *slot = history->slots; slot; slot = slot->next)
		if (slot->now && !slot->was && text_after(slot->name, UNDO_ASIDE_PREFIX))
			return true;
	return false;
}

static int redo_intent(const struct journal *journal, char **words, size_t count,
		       const struct undo_options *options, struct error *error)
{
	const char *checkpoint = words[WORD_CHECKPOINT];
	const struct history_query query = { .run = strtoull(words[WORD_RUN], NULL, 10),
					     .checkpoint = *checkpoint ? checkpoint : NULL,
					     .with_undos = true };
	const struct path_filter filter = { .paths = words + FIXED_WORDS,
					    .count = count - FIXED_WORDS };
	auto_plan struct undo_plan plan = { 0 };
	uint64_t number = 0;

	int r = plan_make(journal, &query, &filter, &plan, error);
	if (r < 0 || !has_names_aside(plan.history))
		return r;

	r = perform_as_run(&plan, options, &number, error);
	if (r < 0)
		return r;

	log_line("finished a killed undo of run %" PRIu64 ", as run %" PRIu64, query.run, number);
	plan_log_exceptions(&plan);
	return 0;
}

static int read_intent(const struct journal *journal, const struct undo_options *options,
		       struct error *error)
{
	auto_close const int fd = file_open_beneath(journal->fd, JOURNAL_INTENT, O_RDONLY);
	auto_free char *text = NULL;

	const ssize_t size = fd < 0 ? fd : file_read_all(fd, INTENT_MAX_BYTES, &text);
	if (size < 0)
		return size == -ENOENT ? 0 : error_wrap(error, (int)size, "cannot read its note");

	/* An undo that was killed before its note was whole had not begun. */
	const size_t count = size && !text[size - 1] ? argz_count(text, (size_t)size) : 0;
	if (count < FIXED_WORDS)
		return 0;

	auto_free char **words = calloc(count + 1, sizeof(*words));
	if (!words)
		return error_wrap(error, -ENOMEM, "cannot read its note");

	argz_extract(text, (size_t)size, words);
	return redo_intent(journal, words, count, options, error);
}

void undo_finish_killed(int journal_fd, const char *state_folder,
			const struct undo_options *options)
{
	auto_journal struct journal journal = JOURNAL_INIT;
	struct error error;

	if (faccessat(journal_fd, JOURNAL_INTENT, F_OK, 0) < 0 ||
	    journal_load(&journal, state_folder, &error) < 0 || undo_lock(&journal, &error) < 0)
		return;

	if (journal_refresh(&journal, &error) < 0 || read_intent(&journal, options, &error) < 0)
		log_line("an undo was killed, and cannot be finished: %s; run it again",
			 error.message);
	remove_intent(&journal);
}
