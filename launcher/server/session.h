/*
 * A server's life, from its start to its last byte. One thread relays both directions, and watches
 * for what ends it: a signal, a client that has gone, or an audit that takes no more.
 */
#pragma once

#include "launcher/relay/calls.h"
#include "launcher/relay/port.h"
#include "launcher/relay/stream.h"

struct session {
	struct logbook *logbook;
	struct port *port; /* for the http transport, which has no streams */
	int signal_fd;
	int ours[3]; /* the ends of the server's standard streams */
	int theirs[3];
	struct open_calls calls;
	struct stream up;
	struct stream down;
	struct stream complaints; /* our own standard error could be a terminal, or a log to read */

	int64_t parting_ns; /* when the client went, or 0 */
	bool was_terminated;
	bool has_ended; /* the jail has */

	int signal;  /* that ended it, or 0 */
	int failure; /* to record a call, or 0 */
	struct jail_outcome outcome;
};

/*
 * Gives SPEC its streams, and blocks for good the signals that end a session. PORT is 0 for stdio.
 * SESSION starts zeroed, and is released even after a failure.
 */
int session_prepare(struct session *session, struct logbook *logbook, uint16_t port,
		    struct jail_spec *spec, struct error *error);

/* In place of jail_begin and jail_wait. */
void session_run(struct session *session, struct jail *jail);

void session_release(struct session *session);
