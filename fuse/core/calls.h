/* Tool calls in progress, and the latest refusals. Guarded by guard->lock. */
#pragma once

#include <stdint.h>
#include <sys/queue.h>
#include <sys/types.h>

#include "control/pauses.h"
#include "policy/rule.h"
#include "shared/fs/path_map.h"

#define REFUSALS_KEPT 64
#define PATHS_TALLIED 1000

/* One thread's part in a call. Threads that work for the same call have the same number. */
struct call {
	LIST_ENTRY(call) in_calls;
	uint64_t number; /* 0 when no call is in progress */
	pid_t thread;
	bool joined;	/* another thread began the call, and will end it */
	uint64_t batch; /* in the journal, while it has one open */
	struct refusal refusal;
	struct draft *draft; /* NULL unless it has announced one */
};

/* A call that has waited, and has not ended. */
struct waiting_call {
	uint64_t number; /* 0 for a free place */
	pid_t process;
	const struct call *left; /* where it was paused; NULL while it runs again */
};

struct past_refusal {
	char path[1024];
	char path2[1024];
	const char *op;
	int64_t time_ns;
	struct refusal refusal;
};

/* A path that was refused, and why the last time. */
struct tally {
	struct path_key key;
	struct refusal refusal;
};

struct calls {
	LIST_HEAD(, call) running;
	struct waiting_call waiting[CONTROL_MAX_WAITS];
	uint64_t begun;
	struct past_refusal refusals[REFUSALS_KEPT];
	uint64_t refusal_count;
	struct path_map tallies; /* of the first PATHS_TALLIED paths */
};

void calls_release(struct calls *calls);

struct call *calls_find(const struct calls *calls, pid_t thread);

void calls_note_refusal(struct calls *calls, const char *path, const char *path2, const char *op,
			const struct refusal *refusal, int64_t now_ns);
const struct past_refusal *calls_latest_refusal(const struct calls *calls, const char *path);
