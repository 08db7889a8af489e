#include "fuse/core/reserved.h"

#include "fuse/core/loop.h"
#include "shared/fs/file.h"

#define WALK_PATIENCE_NS (5 * NS_PER_SECOND)

static bool enter(struct request *rq)
{
	enforcer_enter(rq->guard->enforcer, &rq->pending_change);
	return enforcer_is_up(rq->guard->enforcer);
}

/* A file that has lost the name we know it by may have been given a reserved one. */
static bool may_have_other_name(const struct stat *status, bool is_astray)
{
	return !S_ISDIR(status->st_mode) && status->st_nlink > (is_astray ? 0 : 1);
}

/*
 * Finding a file's other names can take a walk, between whose parts other requests are served.
 * If the tree keeps adding to it, the check itself does the rest at one go.
 */
static int gather_names(struct request *rq, const struct stat *status, bool is_astray)
{
	if (!may_have_other_name(status, is_astray) || enforcer_gather_some(rq->guard->enforcer) ||
	    rq->now_ns - loop_delivery()->arrived_ns > WALK_PATIENCE_NS)
		return 0;
	return request_park(rq, clock_monotonic_ns() + NS_PER_MS, NULL);
}

static int check_change(struct enforcer *enforcer, const char *path, const struct stat *status,
			bool is_astray, struct refusal *refusal)
{
	const struct fs_change fs_change = { .kind = STEP_CHANGE, .path = path, .status = status };

	const int r = enforcer_check(enforcer, &fs_change, refusal);
	return r == 0 && is_astray && may_have_other_name(status, true)
		       ? enforcer_check_file(enforcer, status, refusal)
		       : r;
}

int reserved_check_fs_change(struct request *rq, struct fs_change fs_change)
{
	if (!enter(rq))
		return 0;
	return (fs_change.kind == STEP_LINK ? gather_names(rq, fs_change.status, false) : 0)
		       ?: enforcer_check(rq->guard->enforcer, &fs_change, &rq->refusal);
}

int reserved_check_place(struct request *rq, const struct place *place, enum intent intent)
{
	const struct subject *subject = &place->subject;
	struct fs_change fs_change = { .path = subject->path, .status = subject->status };

	if (intent < INTENT_CHANGE || !enter(rq))
		return 0;
	if (intent != INTENT_CREATE && intent != INTENT_DELETE)
		return gather_names(rq, fs_change.status, place->is_astray)
			       ?: check_change(rq->guard->enforcer, fs_change.path,
					       fs_change.status, place->is_astray, &rq->refusal);

	fs_change.kind = intent == INTENT_CREATE ? STEP_CREATE : STEP_REMOVE;
	fs_change.mode = subject->is_folder ? S_IFDIR : S_IFREG;
	return enforcer_check(rq->guard->enforcer, &fs_change, &rq->refusal);
}

unsigned reserved_epoch(const struct guard *guard)
{
	return guard_epoch(guard) + enforcer_epoch(guard->enforcer);
}

static bool has_strayed(const struct guard *guard, const struct node *node, const char *path)
{
	struct stat named;

	return file_stat_beneath(guard->root_fd, path, &named) < 0 || !node_is(node, &named);
}

static int check_open_file(struct request *rq, const struct stat *status)
{
	struct place place = { .subject = { .path = rq->path, .status = status } };

	const int r = node_path(rq->node, rq->path);
	if (r < 0)
		return r;

	rq->has_path = true;
	place.is_astray = has_strayed(rq->guard, rq->node, rq->path);
	return reserved_check_place(rq, &place, INTENT_CHANGE);
}

static int check_other_names(struct request *rq, const struct stat *status)
{
	return gather_names(rq, status, false)
		       ?: enforcer_check_file(rq->guard->enforcer, status, &rq->refusal);
}

static int spare_earlier_stores(struct request *rq, int refused)
{
	struct enforcer *enforcer = rq->guard->enforcer;

	if (!rq->is_write_back || !rq->refusal.rule || !enforcer_awaits_pages(enforcer)) {
		/* A mapping keeps the bytes that were refused; the next open must not get them. */
		rq->node->pages_trusted = false;
		return refused;
	}

	enforcer_backdate(enforcer, &rq->pending_change);
	rq->refusal.rule = NULL;
	return 0;
}

int reserved_check_handle(struct request *rq, const struct stat *status)
{
	struct handle *handle = rq->handle;

	if (!enter(rq))
		return 0;

	const unsigned epoch = reserved_epoch(rq->guard);
	if (handle->free_epoch == epoch && status->st_nlink <= 1)
		return 0;

	const int r = handle->free_epoch == epoch ? check_other_names(rq, status)
						  : check_open_file(rq, status);
	if (r < 0)
		return spare_earlier_stores(rq, r);

	handle->free_epoch = epoch;
	return 0;
}

bool reserved_awaits_pages(struct guard *guard, const struct handle *handle)
{
	struct refusal refusal = { 0 };
	char path[PATH_MAX];
	struct stat status;

	if (fstat(handle->fd, &status) < 0 || node_path(handle->node, path) < 0)
		return false;

	check_change(guard->enforcer, path, &status, has_strayed(guard, handle->node, path),
		     &refusal);
	return refusal.rule && enforcer_awaits_pages(guard->enforcer);
}
