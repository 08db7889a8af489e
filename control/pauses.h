/* A tool call that waits leaves its connection, and goes on later on any of the same process. */
#pragma once

#include <stdint.h>

#include "policy/denial.h"

#define CONTROL_MAX_WAITS 100 /* of one view; a call counts from its first pause to its end */

/* As control_call_begin, for a tool that maxOperationsPerMinute does not count. */
int control_talk_begin(int connection, const char *tool, struct denial *ret_denial);

/* -EBUSY past the limit; the call then goes on. */
int control_call_pause(int connection, uint64_t *ret_ticket);

/*
 * Nothing is recorded or counted anew, and so nothing is waited for: the call must have an answer
 * from the guard before it touches the view.
 */
int control_call_resume(int connection, uint64_t ticket);
