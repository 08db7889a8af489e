/*
 * A running server, from its start to its last byte. One thread relays its standard streams, and
 * watches for what ends it: a signal, a client that has gone, or an audit that fails.
 */
#pragma once

#include <poll.h>

#include "launcher/server/calls.h"
#include "launcher/server/port.h"
#include "shared/base/macros.h"
#include "shared/json/rpc_scan.h"

/* One of a server's standard streams, relayed from a poll loop. */
struct relay_stream {
	int from;
	int to;
	struct rpc_scan *scan; /* may be NULL */
	bool is_over;	       /* FROM has ended, or TO takes no more */
	int write_failure;     /* why TO takes no more, or 0 */
	bool writes_bits;      /* TO lacks RWF_NOWAIT, so it gets PIPE_BUF at a time */
	size_t sent;
	size_t filled;
	char bytes[64 * KIB];
};

struct server_session {
	struct launch_audit *audit;
	struct port *port; /* for the http transport, which has no streams */
	int signal_fd;
	int ours[3]; /* the ends of the server's standard streams */
	int theirs[3];
	struct open_calls calls;
	struct relay_stream up;
	struct relay_stream down;
	struct relay_stream errors; /* relayed too, so that the server cannot read from ours */

	int64_t client_left_ns; /* when the client went, or 0 */
	bool was_terminated;
	bool has_ended; /* the jail has ended */

	int signal;  /* that ended it, or 0 */
	int failure; /* why a call could not be recorded, or 0 */
	struct jail_outcome outcome;
};

/*
 * Gives SPEC its streams, and blocks for good the signals that end a session. PORT is 0 for stdio.
 * SESSION starts zeroed, and is released even after a failure.
 */
int session_prepare(struct server_session *session, struct launch_audit *audit, uint16_t port,
		    struct jail_spec *spec, struct error *error);

/* Runs the server to its end, in place of jail_begin and jail_wait. */
void session_run(struct server_session *session, struct jail *jail);

void session_release(struct server_session *session);
