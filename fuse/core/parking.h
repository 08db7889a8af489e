/*
 * No handler sleeps. One that has to wait parks a copy of its request, which the loop delivers
 * again later as if it had just arrived. Parking has a lock of its own, taken last.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#define NEVER_NS INT64_MAX

/* A request as the kernel sent it, and what has become of it so far. */
struct delivery {
	void *bytes;
	size_t size;
	int64_t arrived_ns;
	bool admitted;	   /* it has paid the rate limits */
	bool interrupted;  /* its caller has had a signal */
	uint64_t question; /* what it has asked the person, or 0 */
	int64_t due_ns;	   /* when its wait for the rate limits is over */
};

struct parked {
	TAILQ_ENTRY(parked) in_queue;
	int64_t wake_ns;
	const void *cause;
	struct delivery delivery;
};

struct parking {
	pthread_mutex_t lock;
	TAILQ_HEAD(parked_queue, parked) queue; /* soonest first */
	size_t bytes;
	_Atomic int64_t next_wake_ns;
	int wake_fd; /* readable when that has come nearer */

	/* An interrupt can overtake the parking of its request. */
	uint64_t interrupts[64];
	unsigned next_interrupt;
};

int parking_init(struct parking *parking);
void parking_release(struct parking *parking);

/* CAUSE is what it waits for, if that can be signalled. Fails when too much is parked. */
int parking_add(struct parking *parking, const struct delivery *delivery, int64_t wake_ns,
		const void *cause);

/* The request that is due, which the caller frees; or NULL. */
struct parked *parking_take(struct parking *parking, int64_t now_ns);

/* Both make requests due at once. */
void parking_signal(struct parking *parking, const void *cause);
void parking_interrupt(struct parking *parking, uint64_t unique);
