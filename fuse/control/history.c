/*
 * Control requests about the run's journal: batches, changes, checkpoints and undo. What an agent
 * is told leaves out whatever policy keeps from it.
 */
#include <stdarg.h>

#include "fuse/control/exchange.h"
#include "fuse/core/live_undo.h"
#include "journal/changes.h"
#include "journal/patch.h"
#include "journal/plan.h"
#include "journal/undo.h"
#include "policy/fs_change.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define MAX_LINE_BYTES (2 * PATH_MAX + 256)
#define CUT_MARK " [cut]"

/* Lines for an agent: as many as fit one reply. */
struct history_page {
	struct control_exchange *exchange;
	size_t skipped; /* lines, before the first that is wanted */
	size_t lines;	/* so far, whether they are on the page or not */
	size_t next;	/* the first that did not fit, or 0 */
	size_t size;
	char text[48 * KIB]; /* JSON at most doubles that */
};

/* Returns the length. */
static size_t escape_line(const char *bytes, size_t length, char *escaped, size_t size)
{
	char line[MAX_LINE_BYTES + 1];
	char *rest = line;
	size_t used = 0;

	snprintf(line, sizeof(line), "%.*s", (int)MIN(length, MAX_LINE_BYTES), bytes);
	const bool is_cut = strlen(line) < length;
	while (rest) {
		used += strlen(text_escape(strsep(&rest, "\t"), escaped + used, size - used));
		if (rest)
			escaped[used++] = '\t';
	}
	return (size_t)(stpcpy(escaped + used, is_cut ? CUT_MARK "\n" : "\n") - escaped);
}

/* Adds a line of bytes, which is escaped as names are but for tabs, and cut if it is very long. */
static void page_add_line(struct history_page *page, const char *bytes, size_t length)
{
	char escaped[TEXT_ESCAPED_SIZE(MAX_LINE_BYTES) + sizeof(CUT_MARK "\n")];

	if (page->lines++ < page->skipped || page->next)
		return;

	const size_t size = escape_line(bytes, length, escaped, sizeof(escaped));
	if (page->size + size >= sizeof(page->text)) {
		page->next = page->lines - 1;
		return;
	}
	memcpy(page->text + page->size, escaped, size + 1);
	page->size += size;
}

PRINTF_LIKE(2, 3) static void page_add_format(struct history_page *page, const char *format, ...)
{
	char line[MAX_LINE_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	page_add_line(page, line, strlen(line));
}

/* PATH from the connection's folder, or NULL if the agent may not read it. Locks the guard. */
static const char *page_show(const struct history_page *page, const char *path)
{
	struct guard *guard = page->exchange->guard;
	const char *below = path_below(path, page->exchange->connection->folder);
	char tidy[PATH_MAX];

	text_copy(tidy, sizeof(tidy), text_equal(path, "./") || text_equal(path, ".") ? "" : path);
	if (text_ends_with(tidy, "/"))
		tidy[strlen(tidy) - 1] = '\0';

	guard_lock(guard);
	const bool is_readable =
		policy_refresh(guard->policy) == 0 && fs_change_may_read(guard->policy, tidy);
	guard_unlock(guard);
	return is_readable && below ? path_or_dot(below) : NULL;
}

static void add_action(struct history_page *page, const struct undo_action *action)
{
	const char *name = action_names[action->kind];
	const char *path = page_show(page, action->path);
	const char *other = action->other ? page_show(page, action->other) : NULL;

	if (!path && !action->reason)
		return;

	path = path ?: "a protected path";
	if (other && action->reason)
		page_add_format(page, "%s %s: it goes with %s: %s", name, path, other,
				action->reason);
	else if (action->reason)
		page_add_format(page, "%s %s: %s", name, path, action->reason);
	else if (other)
		page_add_format(page, "%s %s -> %s", name, other, path);
	else
		page_add_format(page, "%s %s", name, path);
}

/* With ONLY_LEFT, only the actions that tell of something not undone. */
static void page_add_actions(struct history_page *page, const struct undo_plan *plan,
			     bool only_left)
{
	/* What was left comes first, since the page may not hold it all. */
	for (size_t i = 0; i < plan->action_count; i++)
		if (plan->actions[i].reason)
			add_action(page, &plan->actions[i]);
	for (size_t i = 0; !only_left && i < plan->action_count; i++)
		if (!plan->actions[i].reason)
			add_action(page, &plan->actions[i]);
}

static struct history_reply page_to_reply(const struct history_page *page)
{
	return (struct history_reply){ .text = page->text,
				       .line_count = (int)MIN(page->lines, INT_MAX),
				       .next = (int)MIN(page->next, INT_MAX) };
}

/* Batches: changes that work all or not at all. A batch lives no longer than its call. */

int handle_batch_begin(struct control_exchange *exchange)
{
	struct view_journal *journal = &exchange->guard->journal;
	struct guard_call *call = &exchange->connection->call;
	uint64_t batch;

	if (!call->number || call->joined || call->batch)
		return -EINVAL;

	const int r = recorder_begin_batch(journal->recorder, &batch);
	if (r < 0) {
		view_journal_refuse(journal, r, &exchange->refusal);
		return 0;
	}
	call->batch = batch;
	journal->open_batches++;
	return 0;
}

/* Returns the batch that LEADER began, or 0. What its threads do from now on is no part of it. */
static uint64_t close_batch(struct guard *guard, struct guard_call *leader)
{
	const uint64_t batch = leader->joined ? 0 : leader->batch;
	struct guard_call *call;

	ASSERT_HELD(&guard->lock);
	if (!batch)
		return 0;
	LIST_FOREACH(call, &guard->calls.running, in_calls)
		if (call->batch == batch)
			call->batch = 0;
	return batch;
}

int handle_batch_commit(struct control_exchange *exchange)
{
	struct guard *guard = exchange->guard;
	const uint64_t batch = close_batch(guard, &exchange->connection->call);

	if (!batch)
		return -EINVAL;
	recorder_end_batch(guard->journal.recorder, batch, true);
	guard->journal.open_batches--;
	return 0;
}

static int roll_back(struct control_connection *connection, struct live_undo *live_undo)
{
	struct guard *guard = connection->watcher->guard;

	guard_lock(guard);
	const uint64_t batch = close_batch(guard, &connection->call);
	guard_unlock(guard);
	return batch ? live_undo_roll_back(live_undo, batch) : -EINVAL;
}

int handle_batch_roll_back(struct control_exchange *exchange)
{
	struct control_connection *connection = exchange->connection;
	auto_live_undo struct live_undo live_undo =
		LIVE_UNDO_INIT(connection->watcher, connection->call.number);
	struct history_page page = { .exchange = exchange };

	const int r = roll_back(connection, &live_undo);
	if (r < 0)
		return r;

	page_add_actions(&page, &live_undo.plan, true);
	return exchange_reply(exchange, REPLY(.history = page_to_reply(&page)));
}

void connection_roll_back_batch(struct control_connection *connection)
{
	auto_live_undo struct live_undo live_undo =
		LIVE_UNDO_INIT(connection->watcher, connection->call.number);

	const int r = roll_back(connection, &live_undo);
	if (r < 0 && r != -EINVAL)
		log_line("cannot roll back a batch that its call left open: %s",
			 strerrordesc_np(-r));
}

/* The tool fs_history: an agent's own changes, checkpoints and undo. */

struct history_job {
	struct live_undo live_undo;
	struct history_page page;
	const char *checkpoint; /* NULL for the run's start */
	struct path_filter filter;
	struct history *history;
	char marked[CHECKPOINT_NAME_BYTES + 1]; /* the checkpoint that was marked, or "" */
	int failed_count;
};

static void job_release(struct history_job *job)
{
	for (size_t i = 0; i < job->filter.count; i++)
		free(job->filter.paths[i]);
	free(job->filter.paths);
	history_free_scoped(&job->history);
	live_undo_release(&job->live_undo);
}

/* Without any paths in the request, the connection's folder is chosen. */
static int read_filter(const struct control_exchange *exchange, struct path_filter *filter)
{
	const struct text_list *paths =
		exchange->request->history.paths ?: &(struct text_list){ 0 };
	char path[PATH_MAX];

	filter->paths = calloc(text_list_count(paths) + 1, sizeof(char *));
	if (!filter->paths)
		return -ENOMEM;

	TEXT_LIST_EACH(given, paths) {
		if (!exchange_resolve(exchange, given, path))
			return -EINVAL;
		if (!(filter->paths[filter->count++] = strdup(path)))
			return -ENOMEM;
	}
	if (filter->count == 0 &&
	    !(filter->paths[filter->count++] = strdup(exchange->connection->folder)))
		return -ENOMEM;
	return 0;
}

static int load_history(struct history_job *job)
{
	const struct history_query query = { .run = job->page.exchange->guard->journal.run,
					     .checkpoint = job->checkpoint,
					     .with_undos = true };
	struct error error;

	return history_load(&job->live_undo.journal, &query, &job->history, &error);
}

static void add_change(struct history_page *page, const struct path_change *change)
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

static int list_changes(struct history_job *job)
{
	auto_changes struct change_list changes = { 0 };
	struct history_page *page = &job->page;
	bool has_git = false;

	int r = load_history(job);
	if (r == 0)
		r = changes_list(job->history, &changes);
	if (r < 0)
		return r;

	for (const struct journal_step *step = NULL;
	     (step = run_log_next(job->history->runs[0], step));)
		if (step_is_named_checkpoint(step))
			page_add_format(page, "checkpoint %s", step->text);
	for (size_t i = 0; i < changes.count && !page->next; i++) {
		const struct path_change *change = changes.items[i];
		const struct path_change *from = change->moved_from ?: change;

		if (change->moved_to || !(path_filter_covers(&job->filter, change->key.path) ||
					  path_filter_covers(&job->filter, from->key.path)))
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
static bool may_show_item(const struct history_job *job, const struct history_item *item)
{
	char path[PATH_MAX];

	for (enum history_time tense = HISTORY_WAS; item && tense <= HISTORY_NOW; tense++)
		if (item_path(job->history, item, tense, path) == 0 && !page_show(&job->page, path))
			return false;
	return true;
}

static void add_lines(struct history_page *page, const char *text, size_t size)
{
	for (const char *end = text + size; text < end && !page->next;) {
		const char *line_end = memchr(text, '\n', (size_t)(end - text)) ?: end;

		page_add_line(page, text, (size_t)(line_end - text));
		text = line_end + (line_end < end);
	}
}

static int add_patch(const struct file_patch *patch, void *context)
{
	struct history_job *job = context;
	struct history_page *page = &job->page;
	const char *path = page_show(page, patch->new_path ?: patch->old_path);

	if (!path || (patch->old_path && !page_show(page, patch->old_path)) ||
	    !may_show_item(job, patch->old_item) || !may_show_item(job, patch->new_item))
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

static int show_diff(struct history_job *job)
{
	struct error error;

	int r = load_history(job);
	if (r != 0)
		return r;

	r = patch_each(job->history, &job->filter, add_patch, job, &error);
	return r == -ECANCELED ? 0 : r;
}

/* Marks a checkpoint. TYPED may be NULL, and its name is then STEM and a number. */
static int mark(struct history_job *job, const char *typed, const char *stem)
{
	struct guard *guard = job->page.exchange->guard;
	auto_run_log struct run_log *run = NULL;
	struct error error;

	int r = run_log_open(job->live_undo.journal.fd, guard->journal.run, &run, &error);
	if (r < 0)
		return r;

	r = run_log_name_checkpoint(run, typed, stem, job->marked, &error);
	if (r < 0)
		return r;

	guard_lock(guard);
	r = recorder_checkpoint(guard->journal.recorder, job->marked);
	guard_unlock(guard);
	return r < 0 ? -ENOSPC : 0;
}

static int add_checkpoint(struct history_job *job)
{
	return mark(job, job->checkpoint, "checkpoint");
}

static int plan_undo(struct history_job *job)
{
	const int r = live_undo_plan(&job->live_undo, job->checkpoint, job->filter);

	if (r == 0)
		page_add_actions(&job->page, &job->live_undo.plan, false);
	return r;
}

/* -EWOULDBLOCK while a batch or another undo is at work. */
static int lock_for_undo(struct history_job *job)
{
	struct guard *guard = job->page.exchange->guard;
	struct error error;

	guard_lock(guard);
	const bool is_busy = guard->journal.open_batches;
	guard_unlock(guard);
	if (is_busy)
		return -EWOULDBLOCK;

	const int r = undo_lock(&job->live_undo.journal, &error);
	if (r != 0)
		return r;
	return journal_refresh(&job->live_undo.journal, &error);
}

/* The checkpoint keeps what the undo replaces, and is the way to take it back. */
static int undo(struct history_job *job)
{
	struct live_undo *live_undo = &job->live_undo;

	int r = lock_for_undo(job);
	if (r < 0)
		return r;

	r = live_undo_plan(live_undo, job->checkpoint, job->filter);
	if (r < 0)
		return r;

	if (plan_has_work(&live_undo->plan)) {
		r = mark(job, NULL, "before-undo");
		if (r < 0)
			return r;
		r = live_undo_carry_out(live_undo);
		if (r < 0)
			return r;
	}

	page_add_actions(&job->page, &live_undo->plan, false);
	job->failed_count = (int)live_undo->plan.counts[ACTION_FAILED];
	return 0;
}

int handle_history(struct control_exchange *exchange)
{
	static int (*const actions[])(struct history_job * job) = {
		[HISTORY_CHANGES] = list_changes,
		[HISTORY_DIFF] = show_diff,
		[HISTORY_CHECKPOINT] = add_checkpoint,
		[HISTORY_PLAN] = plan_undo,
		[HISTORY_UNDO] = undo,
	};
	const struct control_connection *connection = exchange->connection;
	const struct history_request *request = &exchange->request->history;
	scoped(job_release) struct history_job job = {
		.live_undo = LIVE_UNDO_INIT(connection->watcher, connection->call.number),
		.page = { .exchange = exchange, .skipped = (size_t)MAX(request->offset, 0) },
		.checkpoint = request->checkpoint,
	};

	/* Only a call is recorded, and pays the rate limit. */
	if ((unsigned)request->action >= COUNT_OF(actions) || !connection->call.number)
		return -EINVAL;

	int r = read_filter(exchange, &job.filter);
	if (r != 0)
		return r;

	r = live_undo_open(&job.live_undo);
	if (r != 0)
		return r;

	r = actions[request->action](&job);
	if (r != 0)
		return r;

	struct control_reply reply = { .history = page_to_reply(&job.page) };
	reply.history.checkpoint = *job.marked ? job.marked : NULL;
	reply.history.failed_count = job.failed_count;
	return exchange_reply(exchange, &reply);
}

/* For wardfs checkpoint, which has chosen the name. */
int handle_checkpoint(struct control_exchange *exchange)
{
	struct recorder *recorder = exchange->guard->journal.recorder;

	if (exchange->request->checkpoint.run != recorder_run(recorder))
		return -ESRCH;
	return recorder_checkpoint(recorder, exchange->request->checkpoint.name) < 0 ? -ENOSPC : 0;
}
