/*
 * Who is behind a request. The kernel names a thread; the audit names its process, its program and
 * the tool call that it works on. Guarded by guard->lock.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>
#include <sys/types.h>

#include "control/protocol.h"
#include "policy/rule.h"
#include "shared/fs/path_map.h"

#define CALLERS_CACHED 32

struct caller {
	pid_t pid; /* 0 when unknown */
	char program[16];
	uint64_t call; /* the tool call that it is working on, or 0 */
};

struct callers {
	struct known_thread {
		pid_t thread; /* 0 for a free place */
		pid_t pid;
		int name_fd; /* its process's comm, which follows an exec and dies with it */
		int64_t expires_ns;
	} threads[CALLERS_CACHED];
};

/* Fills in the process and the program of THREAD, but not its tool call. */
void callers_identify(struct callers *callers, pid_t thread, int64_t now_ns,
		      struct caller *ret_caller);
void callers_release(struct callers *callers);

/* The thread of process PID that calls itself OWN_ID, perhaps in a namespace; or -ESRCH. */
pid_t caller_find_thread(pid_t pid, pid_t own_id);

/* Whether a signal is about to end THREAD. */
bool caller_is_dying(pid_t thread);

#define REFUSALS_KEPT 64
#define PATHS_TALLIED 1000

/* One thread's part in a call. Threads that work for the same call have the same number. */
struct guard_call {
	LIST_ENTRY(guard_call) in_calls;
	uint64_t number; /* 0 when no call is in progress */
	pid_t thread;
	bool joined;	/* another thread began the call, and will end it */
	uint64_t batch; /* in the journal, while it has one open */
	struct refusal refusal;
	struct guard_draft *draft; /* NULL unless it has announced one */
};

/* A call that has waited, and has not ended. */
struct waiting_call {
	uint64_t number; /* 0 for a free place */
	pid_t process;
	const struct guard_call *left; /* where it was paused; NULL while it runs again */
};

struct past_refusal {
	char path[1024];
	char path2[1024];
	const char *op;
	int64_t time_ns;
	struct refusal refusal;
};

/* A path that was refused, and the latest reason. */
struct refusal_tally {
	struct path_key key;
	struct refusal refusal;
};

/* The tool calls in progress, and the latest refusals. */
struct calls {
	LIST_HEAD(, guard_call) running;
	struct waiting_call waiting[CONTROL_MAX_WAITS];
	uint64_t begun;
	struct past_refusal refusals[REFUSALS_KEPT];
	uint64_t refusal_count;
	struct path_map tallies; /* of the first PATHS_TALLIED paths */
};

void calls_release(struct calls *calls);

struct guard_call *calls_find(const struct calls *calls, pid_t thread);

void calls_note_refusal(struct calls *calls, const char *path, const char *path2, const char *op,
			const struct refusal *refusal, int64_t now_ns);
const struct past_refusal *calls_latest_refusal(const struct calls *calls, const char *path);
