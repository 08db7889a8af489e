#include "fuse/core/admission.h"

#include "fuse/core/loop.h"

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

	guard->audit_full_since_ns = guard->audit_full_since_ns ?: rq->now_ns;
	if (rq->now_ns - guard->audit_full_since_ns > AUDIT_PATIENCE_NS)
		return refuse(&rq->refusal, RULE_AUDIT_FULL);
	return request_park(rq, rq->now_ns + RECHECK_NS, NULL);
}

int admission_check(struct request *rq)
{
	return check_rates(rq, loop_delivery()) ?: check_audit_room(rq);
}
