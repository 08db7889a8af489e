/* Who is behind a request. The kernel names a thread; the audit names a process and its program. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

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

/* Fills in all but the call. */
void callers_identify(struct callers *callers, pid_t thread, int64_t now_ns,
		      struct caller *ret_caller);
void callers_release(struct callers *callers);

/* The thread of process PID that calls itself OWN_ID, perhaps in a namespace; or -ESRCH. */
pid_t caller_find_thread(pid_t pid, pid_t own_id);

/* Whether a signal is about to end THREAD. */
bool caller_is_dying(pid_t thread);
