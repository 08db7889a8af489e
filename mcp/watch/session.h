/* One watch: which news is its concern, and the events that it makes of that. */
#pragma once

#include "mcp/walk/globs.h"
#include "mcp/watch/burst.h"
#include "mcp/watch/hub.h"

struct sessions;

struct session {
	char id[sizeof("01234567-89ab-4cde-8f01-23456789abcd")];
	char folder[PATH_MAX];
	struct globs filters;
	struct sessions *sessions;

	/* Guarded by the hub's lock. */
	struct interest interest;
	struct burst burst;
	struct events unsettled;
	char moved_from[PATH_MAX]; /* the last folder whose move was told, or "" */

	/* Guarded by the lock of SESSIONS. */
	struct events events;
	unsigned users;
	unsigned waits; /* that have begun; only the latest goes on */
	bool stopped;
	struct rpc_id starter; /* the request that started it, until the client uses its ID */
	bool is_orphan;	       /* that request was cancelled, so the client may never have had it */
};

/* Takes FILTERS over. SETTLE is the interest's. NULL when out of memory. */
struct session *session_new(const char *folder, bool recursive, struct globs *filters,
			    void (*settle)(int64_t since_ns, void *session));
void session_free(struct session *session);
