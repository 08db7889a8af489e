/* Changes to a file's content: size limits, the journal and the node's state around each. */
#include "fuse/core/change.h"

#include "fuse/core/hard_links.h"
#include "fuse/core/place.h"
#include "fuse/core/view_journal.h"
#include "policy/git_directory.h"

int change_prepare(struct request *rq, struct change *change)
{
	if (fstat(change->fd, &change->status) < 0)
		return last_error();

	node_observe(rq->node, &change->status);
	int r = rq->handle ? reserved_check_handle(rq, &change->status) : 0;
	if (r < 0)
		return r;

	/* The open has seen to the links that the file had then. */
	r = hard_links_break(rq, change->fd, &change->status, change->provisional);
	if (r < 0)
		return r;
	return view_journal_keep(rq, change->fd, &change->status, STEP_WRITTEN);
}

int change_prepare_handle(struct request *rq, struct change *ret_change)
{
	const int r = place_recheck_handle(rq, INTENT_CHANGE);

	*ret_change =
		(struct change){ .fd = rq->handle->fd, .provisional = rq->handle->provisional };
	if (r < 0)
		return r;
	return change_prepare(rq, ret_change);
}

static bool may_be_large(const struct request *rq)
{
	char path[PATH_MAX];

	return node_path(rq->node, path) == 0 &&
	       policy_path_class(rq->guard->policy, path, false).large;
}

/* The disk does this for an ordinary writer, but would let a guard that is root keep the bits. */
static int drop_set_id(const struct change *change)
{
	const mode_t mode = change->status.st_mode;
	const mode_t dropped = S_ISUID | (mode & S_IXGRP ? S_ISGID : 0);

	return (mode & dropped) && geteuid() == 0 ? checked(fchmod(change->fd, mode & ~dropped))
						  : 0;
}

/* A git pointer may be emptied, or be given the whole of an acceptable content at once. */
static int check_pointer(struct request *rq, const struct change *change, off_t end)
{
	const struct iovec *whole = change->whole;
	char path[PATH_MAX];

	if (!git_is_pointer_name(rq->node->names->text) || (end == 0 && !whole))
		return 0;

	const bool is_known = whole && end >= change->status.st_size;
	const struct content content = { is_known ? whole->iov_base : NULL,
					 is_known ? whole->iov_len : 0 };
	if (node_path(rq->node, path) == 0 &&
	    git_pointer_accepts(rq->guard->policy, path, is_known ? &content : NULL))
		return 0;
	return refuse(&rq->refusal, RULE_GIT_POINTER);
}

int change_start(struct request *rq, struct change *change, off_t end)
{
	ASSERT_HELD_IN_REQUEST(rq->guard);

	struct guard *guard = rq->guard;
	const int64_t growth = MAX(end - change->status.st_size, 0);
	int64_t total;

	if (growth && end > guard->config->max_file_bytes && !may_be_large(rq))
		return refuse(&rq->refusal, RULE_MAX_FILE_SIZE);
	if (__builtin_add_overflow(guard->grown_bytes, growth, &total) ||
	    (growth && total > guard->config->max_write_bytes))
		return refuse(&rq->refusal, RULE_MAX_WRITE_BYTES);

	int r = check_pointer(rq, change, end);
	if (r == 0)
		r = drop_set_id(change);
	if (r < 0)
		return r;

	guard->grown_bytes = total;
	change->claimed_bytes = growth;
	rq->node->writers++;
	view_journal_changing(rq, &change->status, STEP_WRITTEN);
	if (!change->provisional)
		guard_unlock(guard);
	return 0;
}

void change_finish(struct request *rq, struct change *change)
{
	struct node *node = rq->node;
	const off_t size_before = change->status.st_size;

	if (!change->provisional)
		guard_lock(rq->guard);
	node->writers--;
	/* An outside write within the same clock tick would leave the stamp as ours did. */
	node->pages_trusted = false;
	const bool is_known = fstat(change->fd, &change->status) == 0;
	view_journal_changed(rq, &change->status);
	if (!is_known)
		return;

	place_note_own_change(rq, node, change->provisional, &change->status);
	const int64_t growth = change->status.st_size - size_before;
	rq->guard->grown_bytes +=
		(node->refunded ? MAX(growth, 0) : growth) - change->claimed_bytes;
}

int change_truncate(struct request *rq, struct change *change, off_t size)
{
	int r = change_prepare(rq, change);
	if (r == 0)
		r = change_start(rq, change, size);
	if (r < 0)
		return r;

	r = checked(ftruncate(change->fd, size));
	change_finish(rq, change);
	return r;
}

int change_finish_attributes(struct request *rq, struct place *place, int result)
{
	const int r = checked(fstat(place->fd, &place->status));

	view_journal_changed(rq, &place->status);
	if (r == 0 && result == 0)
		place_note_own_change(rq, rq->node, place_provisional(place), &place->status);
	return result < 0 ? result : r;
}

void change_refund(struct guard *guard, struct node *node, const struct stat *status)
{
	/* An open file can still be written, so its turn comes when it is closed. */
	if (!S_ISREG(status->st_mode) || (node && (node->refunded || !LIST_EMPTY(&node->handles))))
		return;

	/* Sparse files can be large enough to overflow the count. */
	if (guard->grown_bytes > INT64_MIN / 2 + status->st_size)
		guard->grown_bytes -= status->st_size;
	if (node)
		node->refunded = true;
}
