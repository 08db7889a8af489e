/*
 * Lets one call use several cores. Its extra threads join the call in the guard, so what they do is
 * that call's in the audit and the journal, and each is told the reasons for its own refusals.
 */
#pragma once

#include "mcp/tools/call.h"

#define PARALLEL_MAX_THREADS 4	      /* of one call, its own included */
#define PARALLEL_MAX_EXTRA_THREADS 16 /* the extra threads of all calls together */

/*
 * CALL is the thread's own: good for its arguments, the workspace and failures, but not for
 * content, progress or seeing a cancellation. A meter serves for the last two.
 */
typedef int parallel_work(struct call *call, size_t index, void *context);

/*
 * Calls WORK once for each index below COUNT, starting them in order. The first failure, or a
 * cancellation, starts no more and becomes the call's. With no thread to spare it works alone.
 */
int parallel_for(struct call *call, size_t count, parallel_work *work, void *context);

/* Progress that several threads add to. Set the call and the total; with no total it is silent. */
struct progress_meter {
	struct call *call;
	int64_t total;
	int64_t done;
	pthread_mutex_t lock;
};

/* Returns -ECANCELED when the work is to stop. */
int meter_advance(struct progress_meter *meter, int64_t amount);
