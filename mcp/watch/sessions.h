/* The watches that fs_watch_directory starts; the protocol calls each a session. */
#pragma once

#include "mcp/tools/globs.h"
#include "mcp/watch/events.h"
#include "mcp/watch/hub.h"

/* One watch: its folder and filters, and the events that wait to be fetched. */

struct watch_sessions;

struct watch_session {
	char id[sizeof("01234567-89ab-4cde-8f01-23456789abcd")];
	char folder[PATH_MAX];
	struct globs filters;
	struct watch_sessions *sessions;

	/* Guarded by the hub's lock. */
	struct watch_interest interest;
	struct burst burst;
	struct watch_queue unsettled;
	char moved_from[PATH_MAX]; /* the last folder whose move was told, or "" */

	/* Guarded by the lock of SESSIONS. */
	struct watch_queue events;
	unsigned users;
	unsigned waits; /* that have begun; only the latest goes on */
	bool stopped;
	struct rpc_id starter; /* the request that started it, until the client uses its ID */
	bool is_orphan;	       /* that request was cancelled, so the client may never have had it */
};

/*
 * A server's watches. Their lock is never held for long, and is taken after the hub's.
 *
 * A call that waits takes up a worker. Each watch has at most one such call, so together they leave
 * half of the workers to other calls.
 */

#define SESSIONS_MAX 16

struct watch_sessions {
	struct watch_hub *hub;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct watch_session *open[SESSIONS_MAX];
	bool finishing;
};

#define SESSIONS_INIT(on)                                       \
	{                                                       \
		.hub = (on), .lock = PTHREAD_MUTEX_INITIALIZER, \
		.changed = PTHREAD_COND_INITIALIZER             \
	}

/* No call may be running, and the hub must have been released. */
void sessions_release(struct watch_sessions *sessions);

/* Takes FILTERS over. -EDQUOT past the limit. The caller becomes a user of the session. */
int sessions_start(struct watch_sessions *sessions, const struct rpc_id *request,
		   const char *folder, bool recursive, struct globs *filters,
		   struct watch_session **ret_session);

/* Makes the caller a user of the session with that ID, or returns NULL. */
struct watch_session *sessions_find(struct watch_sessions *sessions, const char *id);

void session_stop(struct watch_session *session);
void session_leave(struct watch_session *session);
DEFINE_SCOPED(struct watch_session, session_leave)
#define auto_session scoped(session_leave_scoped)

/* Makes events of every change that has finished. RET_WATCH_ERROR is the hub's. */
int session_catch_up(struct watch_session *session, int *ret_watch_error);

/* Waits until it has events, or for the time to pass, or for any reason not to wait. */
void session_wait(struct watch_session *session, const struct call *call, int64_t timeout_ns);

/*
 * To follow pool_cancel: ends that call's wait, and takes back what it has fetched. A watch that it
 * has started gives way when its place is needed.
 */
void sessions_cancel(struct watch_sessions *sessions, const struct rpc_id *request);

/* No call waits from now on. */
void sessions_finish(struct watch_sessions *sessions);
