/*
 * Granting and ending reservations, each in one turn under the board's lock.
 *
 * A request gets all its patterns or none. It gives way to what others hold, and to requests that
 * have waited longer. But it passes one that is waiting for something it holds: each would
 * otherwise wait for the other.
 */
#pragma once

#include "team/reserve/store.h"

typedef bool reservation_test(const struct reservation *reservation, void *context);

struct petition {
	struct reservations wanted; /* each with its pattern, agent and reason */
	int64_t ttl_ns;		    /* with a ticket, it shortens nothing that is held already */
	uint64_t ticket;	    /* unique within the guard; 0 if it will not wait */
	int64_t waits_until_ns;	    /* by the wall clock */

	/* What its view can neither see nor change stands in nobody's way, or it would show. */
	reservation_test *is_hidden;
	void *context;
};

static inline void petition_release(struct petition *petition)
{
	reservations_release(&petition->wanted);
}
#define auto_petition scoped(petition_release)

/*
 * Returns 0 with the times in WANTED, or -EBUSY with what is in the way, having taken a place in
 * the queue if there is a ticket. -E2BIG if there is no room. RET_TABLE is the table afterwards.
 */
int ledger_reserve(const struct reservation_store *reservation_store, struct petition *petition,
		   struct table *ret_table, struct reservations *ret_obstacles);

/* Gives up the petition's place in the queue, if it has one. */
int ledger_withdraw(const struct reservation_store *reservation_store,
		    const struct petition *petition);

/* Ends those that pass TEST, and adds them to RET_ENDED. */
int ledger_end(const struct reservation_store *reservation_store, reservation_test *test,
	       void *context, struct reservations *ret_ended);
