/*
 * A server's watches. Their lock is never held for long, and is taken after the hub's.
 *
 * A call that waits takes up a worker. Each watch has at most one such call, so together they leave
 * half of the workers to other calls.
 */
#pragma once

#include "mcp/watch/session.h"

#define SESSIONS_MAX 16

struct sessions {
	struct hub *hub;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct session *open[SESSIONS_MAX];
	bool finishing;
};

#define SESSIONS_INIT(on)                                       \
	{                                                       \
		.hub = (on), .lock = PTHREAD_MUTEX_INITIALIZER, \
		.changed = PTHREAD_COND_INITIALIZER             \
	}

/* No call may be running, and the hub must have been released. */
void sessions_release(struct sessions *sessions);

/* Takes FILTERS over. -EDQUOT past the limit. The caller becomes a user of the session. */
int sessions_start(struct sessions *sessions, const struct rpc_id *request, const char *folder,
		   bool recursive, struct globs *filters, struct session **ret_session);

/* Makes the caller a user of the session with that ID, or returns NULL. */
struct session *sessions_find(struct sessions *sessions, const char *id);

void session_stop(struct session *session);
void session_leave(struct session *session);
DEFINE_SCOPED(struct session, session_leave)
#define auto_session scoped(session_leave_scoped)

/* Makes events of every change that has finished. RET_BLINDNESS is as the hub's. */
int session_catch_up(struct session *session, int *ret_blindness);

/* Waits until it has events, or for the time to pass, or for any reason not to wait. */
void session_wait(struct session *session, const struct call *call, int64_t timeout_ns);

/*
 * To follow pool_cancel: ends that call's wait, and takes back what it has fetched. A watch that it
 * has started gives way when its place is needed.
 */
void sessions_cancel(struct sessions *sessions, const struct rpc_id *request);

/* No call waits from now on. */
void sessions_finish(struct sessions *sessions);
