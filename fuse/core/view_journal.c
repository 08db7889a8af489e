/* Keeping in the journal what a request is about to change. */
#include "fuse/core/view_journal.h"

#include <fcntl.h>

#include "fuse/core/loop.h"
#include "fuse/core/place.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

int view_journal_open(struct view_journal *journal, const struct config *config,
		      const struct audit_run *run, struct error *error)
{
	const struct pattern_source source = { &config->journal_exclude, SETTING_JOURNAL_EXCLUDE,
					       RULE_JOURNAL_FULL, 0 };
	const struct run_plan plan = { .workspace = run->workspace,
				       .agent = run->agent,
				       .command = run->command };

	int r = patterns_add(&journal->excluded, &source, run->workspace, error);
	if (r == 0)
		r = recorder_open(run->state_folder, &plan, config->max_journal_bytes,
				  &journal->recorder, error);
	if (r < 0)
		return r;

	journal->run = recorder_run(journal->recorder);
	text_copy(journal->state_folder, PATH_MAX, run->state_folder);
	return 0;
}

int view_journal_refuse(const struct view_journal *journal, int result, struct refusal *refusal)
{
	const int cause = recorder_failure(journal->recorder);

	if (result == RECORDER_FULL)
		return refuse(refusal, RULE_JOURNAL_FULL);
	return refuse(refusal, cause == -ENOSPC || cause == -EDQUOT ? RULE_JOURNAL_DISK
								    : RULE_JOURNAL_FAILED);
}

void view_journal_close(struct view_journal *journal)
{
	recorder_close_scoped(&journal->recorder);
	patterns_release(&journal->excluded);
}

static bool covers(const struct pattern *pattern, const char *path, bool is_folder)
{
	char folder[PATH_MAX];

	text_copy(folder, sizeof(folder), path);
	path_pop(folder);
	return (*path && glob_matches(&pattern->glob, path, is_folder)) ||
	       (*folder && glob_covers(&pattern->glob, folder));
}

static bool view_journal_excludes(const struct view_journal *journal, const char *path,
				  bool is_folder)
{
	for (size_t i = 0; i < journal->excluded.count; i++)
		if (covers(&journal->excluded.items[i], path, is_folder))
			return true;
	return false;
}

/*
 * Drops the patterns that exclude PATH, for the rest of the run. Else a folder could be moved
 * there and deleted, and be lost.
 */
static void view_journal_include(struct view_journal *journal, const char *path, bool is_folder)
{
	struct patterns *excluded = &journal->excluded;

	for (size_t i = excluded->count; i-- > 0;) {
		if (covers(&excluded->items[i], path, is_folder)) {
			glob_release(&excluded->items[i].glob);
			excluded->items[i] = excluded->items[--excluded->count];
		}
	}
}

static uint64_t batch_of(const struct request *rq)
{
	const struct guard *guard = rq->guard;
	const struct guard_call *call =
		guard->journal.open_batches ? calls_find(&guard->calls, rq->thread) : NULL;

	return call ? call->batch : 0;
}

static struct recorder *recorder_of(const struct request *rq)
{
	ASSERT_HELD_IN_REQUEST(rq->guard);

	struct recorder *recorder = rq->guard->journal.recorder;

	recorder_work_for(recorder, (struct step_origin){ .batch = batch_of(rq) });
	return recorder;
}

static int do_deferred_io(struct request *rq, struct deferred_io *io)
{
	struct guard *guard = rq->guard;

	guard_unlock(guard);
	loop_step_aside();
	recorder_do(guard->journal.recorder, io);
	guard_lock(guard);

	parking_signal(&guard->parking, &guard->journal);
	const int r = recorder_settle(recorder_of(rq), io);
	if (r < 0)
		return r;
	return request_park(rq, 0, NULL);
}

/* Turns the recorder's result into the request's. IO may be NULL if none can be deferred. */
static int outcome(struct request *rq, int result, struct deferred_io *io)
{
	if (io && result == RECORDER_DEFERRED_IO)
		result = do_deferred_io(rq, io);

	switch (result) {
	case RECORDER_WAIT:
		return request_park(rq, NEVER_NS, &rq->guard->journal);
	case RECORDER_FULL:
	case RECORDER_FAILED:
		return view_journal_refuse(&rq->guard->journal, result, &rq->refusal);
	default:
		return result == -ESTALE ? request_retry(rq) : result;
	}
}

static bool matches_exclusion(const struct request *rq, const struct place *place)
{
	return view_journal_excludes(&rq->guard->journal, place->subject.path,
				     place->subject.is_folder);
}

/* A batch could not be rolled back if any of it were left out. */
static bool excludes(const struct request *rq, const struct place *place)
{
	if (!matches_exclusion(rq, place) || batch_of(rq))
		return false;

	recorder_interleave(recorder_of(rq));
	return true;
}

/* NULL if the request's node has lost the name that it was known by. */
static const char *path_of_node(const struct request *rq, char path[static PATH_MAX])
{
	const struct node_name *name = rq->node->names;

	return (name && name->former) || node_path(rq->node, path) < 0 ? NULL : path;
}

int view_journal_keep(struct request *rq, int fd, const struct stat *status, unsigned effect)
{
	const bool content = effect & STEP_WRITTEN;
	char buffer[PATH_MAX];
	struct deferred_io io;

	if (rq->node->kept)
		return request_retry(rq);
	if (status->st_nlink == 0 || recorder_covers(recorder_of(rq), status, content))
		return 0;

	const char *path = path_of_node(rq, buffer);
	if (path && view_journal_excludes(&rq->guard->journal, path, rq->node->folder) &&
	    !batch_of(rq)) {
		/* A file with other names may have one that counts. */
		if (rq->node->folder || status->st_nlink == 1)
			return 0;
		path = NULL;
	}
	return outcome(rq, recorder_keep(recorder_of(rq), fd, path, status, content, &io), &io);
}

void view_journal_changing(struct request *rq, const struct stat *status, unsigned effect)
{
	recorder_changing(recorder_of(rq), status, effect);
}

void view_journal_changed(struct request *rq, const struct stat *status)
{
	recorder_changed(recorder_of(rq), status, 0);
}

void view_journal_replaced(struct request *rq, const char *path, const struct stat *original,
			   const struct stat *copy)
{
	recorder_replaced(recorder_of(rq), path, original, copy);
}

/* A file has a node for each level of protection among its names. */
static struct node *node_of(const struct request *rq, const struct place *place,
			    enum protection level)
{
	return place->subject.status ? nodes_find(&rq->guard->nodes, &place->status, level) : NULL;
}

static struct journal_name journal_name_of(const struct request *rq, struct folder_entry name)
{
	const struct place *place = name.place;
	struct journal_name named = { place->fd, name.folder->id, place->subject.path,
				      place->subject.status, false };

	for (enum protection level = PROTECTION_NONE; level <= PROTECTION_BLOCKED; level++) {
		const struct node *node = node_of(rq, place, level);

		named.in_use |= node && !LIST_EMPTY(&node->handles);
	}
	return named;
}

/* The kernel can still name a node that has no name left, and must not reach what was kept. */
static int conclude_loss(struct request *rq, const struct place *place, int result)
{
	for (enum protection level = PROTECTION_NONE; result > 0 && level <= PROTECTION_BLOCKED;
	     level++) {
		struct node *node = node_of(rq, place, level);

		if (node)
			node->kept = true;
	}
	return MIN(result, 0);
}

int view_journal_creating(struct request *rq, const struct place *place)
{
	const struct journal_name named = { place->fd, rq->node->id, place->subject.path, NULL,
					    false };

	return excludes(rq, place) ? 0
				   : outcome(rq, recorder_creating(recorder_of(rq), &named), NULL);
}

void view_journal_created(struct request *rq, const struct stat *status)
{
	recorder_created(recorder_of(rq), status);
}

int view_journal_remove(struct request *rq, struct folder_entry name, int flags)
{
	const struct place *place = name.place;
	const struct journal_name named = journal_name_of(rq, name);
	struct deferred_io io;

	/* With the wrong flag for its type, the call can only fail. */
	if (excludes(rq, place) || place->subject.is_folder != (flags == AT_REMOVEDIR))
		return checked(unlinkat(place->fd, path_name(named.path), flags));
	return conclude_loss(rq, place,
			     outcome(rq, recorder_remove(recorder_of(rq), &named, &io), &io));
}

/* For an inotify event other than that of the request's own name, which request_end counts. */
static void count_own(const struct request *rq, struct folder_entry name)
{
	event_queue_count_own(&rq->guard->events, name.folder, path_name(name.place->subject.path));
}

/* Whether a move would take something to where it could be deleted without being kept. */
static bool hides(const struct request *rq, const struct place *from, const struct place *to)
{
	if (!matches_exclusion(rq, to) || matches_exclusion(rq, from))
		return false;
	return from->subject.is_folder || !recorder_has_made(recorder_of(rq), &from->status);
}

static int rename_name(struct request *rq, struct folder_entry from, struct folder_entry to,
		       unsigned flags)
{
	const struct journal_name source = journal_name_of(rq, from);
	const struct journal_name target = journal_name_of(rq, to);
	const bool from_excluded = excludes(rq, from.place);
	const bool to_excluded = excludes(rq, to.place);
	struct deferred_io io;

	if (from_excluded && to_excluded)
		return checked(renameat2(source.folder_fd, path_name(source.path), target.folder_fd,
					 path_name(target.path), flags));

	if (to_excluded && !from.place->subject.is_folder && !(flags & RENAME_EXCHANGE) &&
	    from.place->status.st_nlink == 1)
		return outcome(rq, recorder_expel(recorder_of(rq), &source, &target, flags, &io),
			       &io);

	const bool hides_source = hides(rq, from.place, to.place);
	const bool hides_target = (flags & RENAME_EXCHANGE) && hides(rq, to.place, from.place);
	const int r =
		outcome(rq, recorder_move(recorder_of(rq), &source, &target, flags, &io), &io);
	if (r >= 0 && hides_source)
		view_journal_include(&rq->guard->journal, target.path, to.place->subject.is_folder);
	if (r >= 0 && hides_target)
		view_journal_include(&rq->guard->journal, source.path,
				     from.place->subject.is_folder);
	return conclude_loss(rq, to.place, r);
}

int view_journal_rename(struct request *rq, struct folder_entry from, struct folder_entry to,
			unsigned flags)
{
	const int r = rename_name(rq, from, to, flags);
	if (r < 0)
		return r;

	count_own(rq, to);
	if (flags & RENAME_EXCHANGE) {
		count_own(rq, from);
		count_own(rq, to);
	}
	return r;
}

static int link_name(struct request *rq, const struct place *from, struct folder_entry to)
{
	const struct journal_name target = journal_name_of(rq, to);
	const bool is_named = rq->node->names && !rq->node->names->former;

	if (rq->node->kept)
		return -ENOENT;
	if (excludes(rq, to.place))
		return checked(linkat(AT_FDCWD, file_path_of(from->fd).text, target.folder_fd,
				      path_name(target.path), AT_SYMLINK_FOLLOW));
	return outcome(rq,
		       recorder_link(recorder_of(rq), from->fd,
				     is_named ? from->subject.path : NULL, &from->status, &target),
		       NULL);
}

int view_journal_link(struct request *rq, const struct place *from, struct folder_entry to)
{
	const int r = link_name(rq, from, to);

	if (r == 0)
		count_own(rq, to);
	return r;
}
