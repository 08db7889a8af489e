#include "fuse/core/reserved.h"

#include "shared/base/file.h"

static bool enter(struct request *rq)
{
	fence_enter(rq->guard->fence, &rq->passage);
	return fence_is_up(rq->guard->fence);
}

int reserved_check_deed(struct request *rq, struct deed deed)
{
	return enter(rq) ? fence_check(rq->guard->fence, &deed, &rq->refusal) : 0;
}

/* An open file that has lost the name we know it by may have been given a reserved one. */
static int check_astray(struct request *rq, const struct stat *status)
{
	return status->st_nlink && !S_ISDIR(status->st_mode)
		       ? fence_check_file(rq->guard->fence, status, &rq->refusal)
		       : 0;
}

int reserved_check_place(struct request *rq, const struct place *place, enum intent intent)
{
	const struct subject *subject = &place->subject;
	struct deed deed = { .path = subject->path, .status = subject->status };

	if (intent < INTENT_CHANGE || !enter(rq))
		return 0;

	if (intent == INTENT_CREATE) {
		deed.kind = STEP_CREATE;
		deed.mode = subject->is_folder ? S_IFDIR : S_IFREG;
	} else {
		deed.kind = intent == INTENT_DELETE ? STEP_REMOVE : STEP_CHANGE;
	}

	const int r = fence_check(rq->guard->fence, &deed, &rq->refusal);
	return r == 0 && place->is_astray ? check_astray(rq, subject->status) : r;
}

unsigned reserved_epoch(const struct guard *guard)
{
	return guard_epoch(guard) + fence_epoch(guard->fence);
}

static int check_open_file(struct request *rq, const struct stat *status)
{
	struct place place = { .subject = { .path = rq->path, .status = status } };
	struct stat named;

	const int r = node_path(rq->node, rq->path);
	if (r < 0)
		return r;

	rq->has_path = true;
	place.is_astray = file_stat_beneath(rq->guard->root_fd, rq->path, &named) < 0 ||
			  !node_is(rq->node, &named);
	return reserved_check_place(rq, &place, INTENT_CHANGE);
}

int reserved_check_handle(struct request *rq, const struct stat *status)
{
	struct handle *handle = rq->handle;

	if (!enter(rq))
		return 0;

	const unsigned epoch = reserved_epoch(rq->guard);
	if (handle->free_epoch == epoch)
		return status->st_nlink > 1 ? check_astray(rq, status) : 0;

	const int r = check_open_file(rq, status);
	if (r == 0)
		handle->free_epoch = epoch;
	else /* A mapping keeps the bytes that were refused, and the next open must not get them. */
		rq->node->pages_trusted = false;
	return r;
}
