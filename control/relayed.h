/*
 * Records in a view's audit what a launcher sees of its server. Unlike the calls of client.h, any
 * number of these may be open on one connection. They are not answered on an agent's socket.
 */
#pragma once

#include "audit/log.h"

/* Takes the event's op, paths, result and rule. */
int control_relay_event(int connection, const struct audit_event *event);

/*
 * NUMBER counts from 1. A round trip would cost more than all the rest of relaying a call, so only
 * the first of every few waits, to learn that the audit has room for them all. The others fail
 * only if the guard has gone.
 */
int control_relay_call(int connection, const char *tool, uint64_t number);

/* Does not wait for the guard, which keeps room for it. */
int control_relay_end(int connection, const struct audit_call_end *end);
