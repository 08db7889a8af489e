/*
 * The threads that serve requests.
 *
 * Waking another core costs more than most requests, so one thread, the leader, reads the device
 * and serves each request itself, then polls briefly for the next. A deputy takes the lead as soon
 * as the leader announces slow work, or when it finds the leader in one request for a whole tick.
 * The overtaken thread finishes its request and becomes a spare. When idle, all of them sleep.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "fuse/core/libfuse.h"
#include "fuse/core/polling.h"

/*
 * No handler sleeps. One that has to wait parks a copy of its request, which the loop delivers
 * again later as if it had just arrived. Parking has a lock of its own, taken last.
 */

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

/* Makes the requests that wait for CAUSE due at once. */
void parking_signal(struct parking *parking, const void *cause);

#define MAX_WORKERS 256

struct loop {
	struct fuse_session *session;
	struct parking *parking;
	int ended_fd; /* readable once the mount is gone, or the loop is told to stop */

	struct polling polling; /* the leader's, between its requests */

	_Atomic uint64_t turn; /* odd while the leader is in a request */
	atomic_bool deputy_dormant;
	atomic_bool stopping;

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t for_deputy;
	pthread_cond_t for_spares;
	bool has_leader;
	bool has_deputy;
	unsigned spares;
	unsigned worker_count;
	struct worker *workers[MAX_WORKERS];
};

int loop_start(struct loop *loop, struct fuse_session *session, struct parking *parking);

/* Returns when every thread has finished its request. */
void loop_stop(struct loop *loop);

/* For handlers: the request that the calling thread is serving. */
struct delivery *loop_delivery(void);
void *loop_scratch(void); /* MAX_TRANSFER_BYTES for the reply */

/* Hands the lead to the deputy, before slow work. */
void loop_step_aside(void);
