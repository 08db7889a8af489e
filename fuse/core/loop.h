/*
 * The threads that serve requests.
 *
 * Waking another core costs more than most requests, so one thread, the leader, reads the device
 * and serves each request itself, then polls briefly for the next. A deputy takes the lead as soon
 * as the leader announces slow work, or when it finds the leader in one request for a whole tick.
 * The overtaken thread finishes its request and becomes a spare. When idle, all of them sleep.
 */
#pragma once

#include "fuse/core/libfuse.h"
#include "fuse/core/parking.h"
#include "fuse/core/polling.h"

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

/* These three are for handlers. */
struct delivery *loop_delivery(void);
void *loop_scratch(void); /* MAX_TRANSFER_BYTES for the reply */
void loop_step_aside(void);
