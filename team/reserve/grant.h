/*
 * Granting and ending reservations, each in one turn under the store's lock.
 *
 * A request gets all its patterns or none. It gives way to what others hold, and to requests that
 * have waited longer. But it passes one that is waiting for something it holds: each would
 * otherwise wait for the other.
 */
#pragma once

#include "policy/policy.h"
#include "team/reserve/reservation.h"
#include "team/reserve/store.h"

typedef bool reservation_test(const struct reservation *reservation, void *context);

struct grant_request {
	struct reservations wanted; /* each with its pattern, agent and reason */
	int64_t ttl_ns;		    /* with a ticket, it shortens nothing that is held already */
	uint64_t ticket;	    /* unique within the guard; 0 if it will not wait */
	int64_t waits_until_ns;	    /* by the wall clock */

	/* What is hidden from the asking view is no obstacle, since that would reveal it. */
	reservation_test *is_hidden;
	void *context;
};

static inline void grant_request_release(struct grant_request *request)
{
	reservations_release(&request->wanted);
}
#define auto_grant_request scoped(grant_request_release)

/*
 * Returns 0 with the times in WANTED, or -EBUSY with what is in the way, having taken a place in
 * the queue if there is a ticket. -E2BIG if there is no room. RET_TABLE is the table afterwards.
 */
int reservations_grant(const struct reservation_store *store, struct grant_request *request,
		       struct reservation_table *ret_table, struct reservations *ret_obstacles);

/* Gives up the request's place in the queue, if it has one. */
int reservations_leave_queue(const struct reservation_store *store,
			     const struct grant_request *request);

/* Ends those that pass TEST, and adds them to RET_ENDED. */
int reservations_end(const struct reservation_store *store, reservation_test *test, void *context,
		     struct reservations *ret_ended);

/*
 * Adds to WANTED the reservations, copies of MODEL, that it takes to hold the files of PATTERN. A
 * folder stands for all in it, and a pattern that goes through symbolic links is also added as
 * where each leads. -EINVAL comes with ERROR.
 */
int reservations_expand(struct policy *policy, const char *pattern, const struct reservation *model,
			struct reservations *wanted, struct error *error);
