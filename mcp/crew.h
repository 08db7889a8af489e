/*
 * Lets one call use several cores. Its extra threads join the call in the guard, so what they do is
 * that call's in the audit and the journal, and each is told the reasons for its own refusals.
 */
#pragma once

#include "mcp/call.h"

#define CREW_MAX_THREADS 4 /* of one call, its own included */
#define CREW_MAX_HANDS 16  /* the extra threads of all calls together */

/*
 * CALL is the thread's own: good for its arguments, the workspace and failures, but not for
 * content, progress or seeing a cancellation. A meter serves for the last two.
 */
typedef int crew_work(struct call *call, size_t index, void *context);

/*
 * Calls WORK once for each index below COUNT, starting them in order. The first failure, or a
 * cancellation, starts no more and becomes the call's. With no thread to spare it works alone.
 */
int crew_run(struct call *call, size_t count, crew_work *work, void *context);

/* Progress that several threads add to. Set the call and the total; with no total it is silent. */
struct meter {
	struct call *call;
	int64_t total;
	int64_t done;
	pthread_mutex_t lock;
};

/* Returns -ECANCELED when the work is to stop. */
int meter_advance(struct meter *meter, int64_t amount);
