/*
 * Records in a view's audit what a launcher sees of its server. Unlike the calls of client.h, any
 * number of these may be open on one connection. They are not answered on an agent's socket.
 */
#pragma once

#include "shared/audit/log.h"

/* Takes the event's op, paths, result and rule. */
int control_relay_event(int connection, const struct audit_event *event);

/* Once it returns, the view shows every outside change that finished before. */
int control_relay_call(int connection, const char *tool, uint64_t *ret_number);

/* Does not wait for the guard, which keeps room for it. */
int control_relay_end(int connection, const struct audit_call_end *end);
