/* An agent's own changes, checkpoints and undo. The guard is not locked. */
#include "control/client.h"
#include "fuse/control/page.h"
#include "fuse/core/live_undo.h"
#include "journal/changes.h"
#include "journal/patch.h"
#include "journal/undo.h"

struct inquiry {
	struct live_undo live_undo;
	struct page page;
	const char *checkpoint; /* NULL for the run's start */
	struct path_filter choice;
	struct history *history;
};

static void inquiry_release(struct inquiry *inquiry)
{
	for (size_t i = 0; i < inquiry->choice.count; i++)
		free(inquiry->choice.paths[i]);
	free(inquiry->choice.paths);
	history_free_scoped(&inquiry->history);
	live_undo_release(&inquiry->live_undo);
}

/* Without any, the connection's folder is chosen. */
static int read_choice(const struct exchange *exchange, struct path_filter *choice)
{
	const cJSON *paths = json_member(exchange->request, "paths");
	const cJSON *item;
	char path[PATH_MAX];

	choice->paths = calloc((size_t)cJSON_GetArraySize(paths) + 1, sizeof(char *));
	if (!choice->paths)
		return -ENOMEM;

	cJSON_ArrayForEach(item, paths) {
		if (!exchange_path_of(exchange, cJSON_GetStringValue(item), path))
			return -EINVAL;
		if (!(choice->paths[choice->count++] = strdup(path)))
			return -ENOMEM;
	}
	if (choice->count == 0 &&
	    !(choice->paths[choice->count++] = strdup(exchange->connection->folder)))
		return -ENOMEM;
	return 0;
}

static int load_history(struct inquiry *inquiry)
{
	const struct history_query query = { .run = inquiry->page.exchange->guard->journal.run,
					     .checkpoint = inquiry->checkpoint,
					     .with_undos = true };
	struct error error;

	return history_load(&inquiry->live_undo.journal, &query, &inquiry->history, &error);
}

static void add_change(struct page *page, const struct path_change *change)
{
	const char *path = page_show(page, change->key.path);
	const char *from =
		change->moved_from ? page_show(page, change->moved_from->key.path) : NULL;
	const char *slash = item_is_folder(change->now ?: change->was) ? "/" : "";

	if (path && from)
		page_add_format(page, "moved %s -> %s", from, path);
	else if (path && !change->moved_from)
		page_add_format(page, "%s %s%s", tally_names[tally_kind_of(change)], path, slash);
}

static int list_changes(struct inquiry *inquiry)
{
	auto_changes struct change_list changes = { 0 };
	struct page *page = &inquiry->page;
	bool has_git = false;

	const int r = load_history(inquiry) ?: changes_list(inquiry->history, &changes);
	if (r < 0)
		return r;

	for (const struct journal_step *step = NULL;
	     (step = run_log_next(inquiry->history->runs[0], step));)
		if (step_is_named_checkpoint(step))
			page_add_format(page, "checkpoint %s", step->text);
	for (size_t i = 0; i < changes.count && !page->next; i++) {
		const struct path_change *change = changes.items[i];
		const struct path_change *from = change->moved_from ?: change;

		if (change->moved_to || !(path_filter_covers(&inquiry->choice, change->key.path) ||
					  path_filter_covers(&inquiry->choice, from->key.path)))
			continue;
		if (path_is_in_git(change->key.path))
			has_git = true;
		else
			add_change(page, change);
	}
	if (has_git)
		page_add_format(page, "(and files in .git)");
	return 0;
}

/* Its content may be read from either of its places, whichever path the patch is about. */
static bool may_show_item(const struct inquiry *inquiry, const struct history_item *item)
{
	char path[PATH_MAX];

	for (enum history_time tense = HISTORY_WAS; item && tense <= HISTORY_NOW; tense++)
		if (item_path(inquiry->history, item, tense, path) == 0 &&
		    !page_show(&inquiry->page, path))
			return false;
	return true;
}

static void add_lines(struct page *page, const char *text, size_t size)
{
	for (const char *end = text + size; text < end && !page->next;) {
		const char *line_end = memchr(text, '\n', (size_t)(end - text)) ?: end;

		page_add_line(page, text, (size_t)(line_end - text));
		text = line_end + (line_end < end);
	}
}

static int add_patch(const struct file_patch *patch, void *context)
{
	struct inquiry *inquiry = context;
	struct page *page = &inquiry->page;
	const char *path = page_show(page, patch->new_path ?: patch->old_path);

	if (!path || (patch->old_path && !page_show(page, patch->old_path)) ||
	    !may_show_item(inquiry, patch->old_item) || !may_show_item(inquiry, patch->new_item))
		return 0;

	if (patch->caveat)
		page_add_format(page, "# %s is %s", path, patch->caveat);
	if (patch->header)
		add_lines(page, patch->header, strlen(patch->header));
	if (patch->hunks.is_binary)
		page_add_format(page, "Binary files differ");
	else if (patch->hunks.size)
		add_lines(page, patch->hunks.text, patch->hunks.size);
	return page->next ? -ECANCELED : 0;
}

static int show_diff(struct inquiry *inquiry)
{
	struct error error;
	const int r = load_history(inquiry)
			      ?: patch_each(inquiry->history, &inquiry->choice, add_patch, inquiry,
					    &error);

	return r == -ECANCELED ? 0 : r;
}

/* TYPED may be NULL, and the name is then STEM and a number. The reply gets it. */
static int mark(struct inquiry *inquiry, const char *typed, const char *stem)
{
	const struct exchange *exchange = inquiry->page.exchange;
	struct guard *guard = exchange->guard;
	auto_run_log struct run_log *run = NULL;
	char name[CHECKPOINT_NAME_BYTES + 1];
	struct error error;

	int r = run_log_open(inquiry->live_undo.journal.fd, guard->journal.run, &run, &error)
			?: run_log_name_checkpoint(run, typed, stem, name, &error);
	if (r < 0)
		return r;

	guard_lock(guard);
	r = recorder_checkpoint(guard->journal.recorder, name);
	guard_unlock(guard);
	if (r < 0)
		return -ENOSPC;
	return json_add_escaped(exchange->reply, "checkpoint", name) ? 0 : -ENOMEM;
}

static int add_checkpoint(struct inquiry *inquiry)
{
	return mark(inquiry, inquiry->checkpoint, "checkpoint");
}

static int plan_undo(struct inquiry *inquiry)
{
	const int r = live_undo_plan(&inquiry->live_undo, inquiry->checkpoint, inquiry->choice);

	if (r == 0)
		page_add_actions(&inquiry->page, &inquiry->live_undo.plan, false);
	return r;
}

static int check_turn(struct inquiry *inquiry)
{
	struct guard *guard = inquiry->page.exchange->guard;
	struct error error;

	guard_lock(guard);
	const bool is_busy = guard->journal.open_batches;
	guard_unlock(guard);
	if (is_busy)
		return -EWOULDBLOCK;
	return undo_lock(&inquiry->live_undo.journal, &error)
		       ?: journal_refresh(&inquiry->live_undo.journal, &error);
}

/* The checkpoint keeps what the undo replaces, and is the way to take it back. */
static int undo(struct inquiry *inquiry)
{
	struct live_undo *live_undo = &inquiry->live_undo;

	int r = check_turn(inquiry)
			?: live_undo_plan(live_undo, inquiry->checkpoint, inquiry->choice);
	if (r == 0 && plan_has_work(&live_undo->plan))
		r = mark(inquiry, NULL, "before-undo") ?: live_undo_carry_out(live_undo);
	if (r < 0)
		return r;

	page_add_actions(&inquiry->page, &live_undo->plan, false);
	return cJSON_AddNumberToObject(inquiry->page.exchange->reply, "failed",
				       (double)live_undo->plan.counts[ACTION_FAILED])
		       ? 0
		       : -ENOMEM;
}

int answer_history(struct exchange *exchange)
{
	static int (*const actions[])(struct inquiry * inquiry) = {
		[HISTORY_CHANGES] = list_changes,
		[HISTORY_DIFF] = show_diff,
		[HISTORY_CHECKPOINT] = add_checkpoint,
		[HISTORY_PLAN] = plan_undo,
		[HISTORY_UNDO] = undo,
	};
	const struct connection *connection = exchange->connection;
	const unsigned action = (unsigned)exchange_number(exchange, "action");
	const int offset = exchange_number(exchange, "offset");
	char checkpoint[PATH_MAX];
	scoped(inquiry_release) struct inquiry inquiry = {
		.live_undo = LIVE_UNDO_INIT(connection->watcher, connection->call.number),
		.page = { .exchange = exchange, .skipped = (size_t)MAX(offset, 0) },
		.checkpoint = exchange_bytes(exchange, "checkpoint", checkpoint),
	};

	/* Only a call is recorded, and pays the rate limit. */
	if (action >= COUNT_OF(actions) || !connection->call.number)
		return -EINVAL;

	const int r = read_choice(exchange, &inquiry.choice) ?: live_undo_open(&inquiry.live_undo);
	if (r != 0)
		return r;
	return actions[action](&inquiry) ?: page_finish(&inquiry.page);
}
