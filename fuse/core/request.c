/* Admitting a request by the rate limits and the audit's room, recording it, and retries. */
#include "fuse/core/request.h"

#include "fuse/core/consent.h"
#include "fuse/core/loop.h"
#include "shared/fs/path.h"

/* A request that keeps a folder locked holds up everything else in that folder. */
#define MAX_LOCKED_WAIT_NS (2 * NS_PER_SECOND)

#define AUDIT_PATIENCE_NS (3 * NS_PER_SECOND)
#define RECHECK_NS (20 * NS_PER_MS)

/* Takes the request's tokens, and returns how long it has to wait for them. */
static int64_t pay(struct request *rq)
{
	struct guard *guard = rq->guard;
	const enum operation_traits traits = rq->operation->traits;
	const bool denying = guard->config->on_rate_limit == RATE_LIMIT_DENY;
	const int64_t operation_ns = bucket_wait_ns(&guard->operations, rq->now_ns);
	const int64_t delete_ns =
		traits & OP_DELETES ? bucket_wait_ns(&guard->deletes, rq->now_ns) : 0;

	if (denying && operation_ns > 0)
		return refuse(&rq->refusal, RULE_MOUNT_RATE);
	if (delete_ns > (denying ? 0 : MAX_LOCKED_WAIT_NS))
		return refuse(&rq->refusal, RULE_DELETE_RATE);

	bucket_take(&guard->operations);
	if (traits & OP_DELETES)
		bucket_take(&guard->deletes);

	/* One that goes ahead of its token leaves the debt to those behind it. */
	const int64_t wait_ns = MAX(operation_ns, delete_ns);
	return traits & OP_LOCKS_FOLDER ? MIN(wait_ns, MAX_LOCKED_WAIT_NS) : wait_ns;
}

static int check_rates(struct request *rq, struct delivery *delivery)
{
	if (!delivery->admitted) {
		const int64_t wait_ns = pay(rq);
		if (wait_ns < 0)
			return (int)wait_ns;

		delivery->admitted = true;
		delivery->due_ns = rq->now_ns + wait_ns;
	}
	if (rq->now_ns >= delivery->due_ns)
		return 0;
	if (!delivery->interrupted)
		return request_park(rq, delivery->due_ns, NULL);

	/* Programs do not expect EINTR from a disk, so only a fatal signal ends the wait. */
	if (caller_is_dying(rq->thread))
		return -EINTR;
	return request_park(rq, MIN(delivery->due_ns, rq->now_ns + RECHECK_NS), NULL);
}

static int check_audit_room(struct request *rq)
{
	struct guard *guard = rq->guard;

	if (!guard->audit || !((rq->operation->traits & OP_RECORDED) ||
			       guard->config->audit_level == AUDIT_LEVEL_ALL))
		return 0;
	if (audit_log_check_room(guard->audit) == 0) {
		guard->audit_full_since_ns = 0;
		return 0;
	}

	if (!guard->audit_full_since_ns)
		guard->audit_full_since_ns = rq->now_ns;
	if (rq->now_ns - guard->audit_full_since_ns > AUDIT_PATIENCE_NS)
		return refuse(&rq->refusal, RULE_AUDIT_FULL);
	return request_park(rq, rq->now_ns + RECHECK_NS, NULL);
}

/* Lets a request in, parks it, or refuses it, for the rate limits and for room in the audit. */
static int admission_check(struct request *rq)
{
	const int r = check_rates(rq, loop_delivery());
	if (r < 0)
		return r;
	return check_audit_room(rq);
}

#define RETRY_LIFETIME_NS (2 * NS_PER_SECOND)
#define ROOM_PATIENCE_NS (2 * NS_PER_SECOND)

int request_begin(struct request *rq, fuse_req_t req, const struct request_type *operation,
		  fuse_ino_t node, const char *name, const struct fuse_file_info *info)
{
	struct guard *guard = fuse_req_userdata(req);

	/* Field by field: clearing the buffers would cost more than some requests do. */
	rq->req = req;
	rq->guard = guard;
	rq->operation = operation;
	rq->thread = fuse_req_ctx(req)->pid;
	rq->node = nodes_get(&guard->nodes, node);
	rq->folder = name ? rq->node : NULL;
	rq->name = name;
	rq->handle = info ? handle_of(info) : NULL;
	rq->pending_change.mark = 0;
	rq->is_write_back = info && info->writepage;
	rq->refusal.rule = NULL;
	rq->path2 = NULL;
	rq->bytes = -1;
	rq->sequel = NULL;
	rq->identified = false;
	rq->has_path = false;

	guard_lock(guard);
	rq->now_ns = clock_monotonic_ns();
	if (operation->traits & OP_LETS_GO)
		return 0;

	const bool is_replayed = request_is_replayed(guard, rq->thread);
	if (is_replayed && (operation->traits & OP_RECORDED))
		return -EPERM;

	const int r = is_replayed ? 0 : admission_check(rq);
	if (r < 0 || (operation->traits & OP_NO_VERDICT))
		return r;
	return policy_refresh(guard->policy) < 0 ? -EIO : 0;
}

const struct caller *request_caller(struct request *rq)
{
	if (rq->identified)
		return &rq->caller;

	callers_identify(&rq->guard->callers, rq->guard->audit ? rq->thread : 0, rq->now_ns,
			 &rq->caller);

	const struct guard_call *call = calls_find(&rq->guard->calls, rq->thread);
	if (call)
		rq->caller.call = call->number;
	else if (!rq->caller.pid && rq->handle)
		rq->caller = rq->handle->opener;
	rq->identified = true;
	return &rq->caller;
}

static const char *path_of(struct request *rq)
{
	if (!rq->has_path && node_path(rq->node, rq->path) == 0 && rq->name)
		path_push(rq->path, rq->name);
	rq->has_path = true;
	return rq->path;
}

static int record(struct request *rq, const char *op, int result)
{
	const struct audit_event event = {
		.op = op, .path = path_of(rq), .path2 = rq->path2, .bytes = rq->bytes
	};

	return guard_record(rq->guard, event, request_caller(rq), result,
			    result < 0 ? &rq->refusal : NULL);
}

static void remember_refusal(struct request *rq, int result)
{
	struct guard_call *call = calls_find(&rq->guard->calls, rq->thread);

	calls_note_refusal(&rq->guard->calls, path_of(rq), rq->path2, rq->operation->name,
			   &rq->refusal, rq->now_ns);
	/* A tool must not learn of what is hidden. */
	if (call && result != -ENOENT)
		call->refusal = rq->refusal;
}

/* A removal is answered before its blocks are free, which must not fail whatever follows it. */
static bool may_find_room_soon(const struct request *rq, int result)
{
	return (result == -ENOSPC || result == -EDQUOT) && !rq->refusal.rule &&
	       !(rq->operation->traits & OP_LETS_GO) &&
	       rq->now_ns - loop_delivery()->arrived_ns < ROOM_PATIENCE_NS &&
	       nodes_give_back_room(&rq->guard->nodes, rq->now_ns);
}

bool request_end(struct request *rq, int result)
{
	ASSERT_HELD_IN_REQUEST(rq->guard);

	if (may_find_room_soon(rq, result))
		result = request_park(rq, clock_monotonic_ns() + NS_PER_MS, NULL);

	const enum operation_traits traits = rq->operation->traits;
	const bool counts = !request_is_replayed(rq->guard, rq->thread);
	const bool refused = counts && result < 0 && rq->refusal.rule;
	const bool comes_again = result == REQUEST_PARKED || result == -ESTALE;
	const bool recorded =
		counts && (refused || rq->guard->config->audit_level == AUDIT_LEVEL_ALL ||
			   (traits & OP_RECORDED));

	if (result >= 0 && rq->name && (traits & OP_RECORDED))
		event_queue_count_own(&rq->guard->events, rq->folder, rq->name);
	enforcer_leave(rq->guard->enforcer, &rq->pending_change);
	if (result != REQUEST_PARKED)
		consent_conclude(rq);
	if (result == -ENOENT)
		request_end_retry(rq);
	if (refused)
		remember_refusal(rq, result);
	if (recorded && !comes_again && record(rq, rq->operation->name, result) < 0 && result >= 0)
		result = -EIO;
	if (result >= 0 && rq->sequel && record(rq, rq->sequel, result) < 0)
		result = -EIO;
	guard_unlock(rq->guard);

	if (result == REQUEST_PARKED)
		fuse_reply_none(rq->req);
	else if (result < 0)
		fuse_reply_err(rq->req, -result);
	return result >= 0;
}

void request_finish(struct request *rq, int result)
{
	if (request_end(rq, result))
		fuse_reply_err(rq->req, 0);
}

int request_park(struct request *rq, int64_t wake_ns, const void *cause)
{
	const int r = parking_add(&rq->guard->parking, loop_delivery(), wake_ns, cause);
	if (r < 0)
		return r;
	return REQUEST_PARKED;
}

struct retry *request_find_retry(const struct request *rq)
{
	for (size_t i = 0; rq->now_ns < rq->guard->retries_expire_ns && i < RETRIES_KEPT; i++) {
		struct retry *retry = &rq->guard->retries[i];

		if (retry->thread == rq->thread && rq->now_ns < retry->expires_ns)
			return retry;
	}
	return NULL;
}

bool request_end_retry(const struct request *rq)
{
	struct retry *retry = request_find_retry(rq);

	if (retry)
		retry->expires_ns = 0;
	return retry && retry->of_open;
}

int request_retry(struct request *rq)
{
	struct guard *guard = rq->guard;
	struct retry *retry = request_find_retry(rq);

	if (!retry)
		retry = &guard->retries[guard->next_retry++ % RETRIES_KEPT];

	guard->retries_expire_ns = rq->now_ns + RETRY_LIFETIME_NS;
	/* An open begins with lookups, or with a create. */
	*retry = (struct retry){ rq->thread, (rq->operation->traits & OP_OPENS) || rq->name,
				 guard->retries_expire_ns };
	return -ESTALE;
}
