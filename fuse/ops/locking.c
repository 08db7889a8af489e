/* The handlers for locks. A caller that has to wait is parked, and tries again later. */
#include <sys/file.h>

#include "fuse/core/locks.h"
#include "fuse/core/loop.h"
#include "fuse/ops/ops.h"

/* Nothing says when a lock held outside the view is released, so waiters also look by the clock. */
#define MIN_RETRY_NS NS_PER_MS
#define MAX_RETRY_NS (50 * NS_PER_MS)

static const struct request_type locking = { "lock", OP_NO_VERDICT };
static const struct request_type unlocking = { "lock", OP_LETS_GO };

static int wait_for_lock(struct request *rq)
{
	const struct delivery *delivery = loop_delivery();
	const int64_t pause_ns = (rq->now_ns - delivery->arrived_ns) / 8;

	if (delivery->interrupted)
		return -EINTR;
	return request_park(rq, rq->now_ns + MIN(MAX(pause_ns, MIN_RETRY_NS), MAX_RETRY_NS),
			    rq->node);
}

/* Whoever takes a lock expects to read what its last holder wrote, wherever that was. */
static bool must_drop_pages(const struct request *rq)
{
	struct stat status;

	return !locks_is_shared_memory(rq->node) &&
	       (fstat(rq->handle->fd, &status) < 0 || !node_keeps_pages(rq->node, &status));
}

static void conclude(struct request *rq, fuse_ino_t ino, int result, bool waits)
{
	const bool dropping = result == 0 && rq->operation == &locking && must_drop_pages(rq);

	if (result == -EAGAIN && waits && !rq->refusal.rule)
		result = wait_for_lock(rq);
	if (!request_end(rq, result))
		return;

	/* This waits for reads in progress, which another thread has to serve. */
	if (dropping) {
		loop_step_aside();
		fuse_lowlevel_notify_inval_inode(rq->guard->session, ino, 0, 0);
	}
	fuse_reply_err(rq->req, 0);
}

void op_setlk(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info, struct flock *lock,
	      int waits)
{
	const struct request_type *operation = lock->l_type == F_UNLCK ? &unlocking : &locking;
	struct request rq;

	int r = request_begin(&rq, req, operation, ino, NULL, info);
	if (r == 0)
		r = locks_set(&rq, info->lock_owner, lock);
	conclude(&rq, ino, r, waits);
}

void op_flock(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info, int command)
{
	const struct request_type *operation = command & LOCK_UN ? &unlocking : &locking;
	struct request rq;

	int r = request_begin(&rq, req, operation, ino, NULL, info);
	if (r == 0)
		r = checked(flock(rq.handle->fd, command | LOCK_NB));
	if (r == 0 && !(command & LOCK_EX))
		parking_signal(&rq.guard->parking, rq.node);
	conclude(&rq, ino, r, !(command & LOCK_NB));
}

void op_getlk(fuse_req_t req, fuse_ino_t ino, struct fuse_file_info *info, struct flock *lock)
{
	struct request rq;

	int r = request_begin(&rq, req, &locking, ino, NULL, info);
	if (r == 0)
		r = locks_test(&rq, info->lock_owner, lock);
	if (request_end(&rq, r))
		fuse_reply_lock(req, lock);
}
