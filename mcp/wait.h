/*
 * Lets a call wait while it holds neither a worker nor a connection to the guard. The handler
 * returns, and is later run anew from its start, perhaps on another thread and perhaps for nothing.
 * To the audit and the rate limit all of its runs are one call.
 *
 *	if (try(call))
 *		return succeed(call);
 *	const int64_t left_ns = wait_left_ns(call, timeout_ns);
 *	return left_ns > 0 ? wait_for(call, take_fd(&fd), left_ns) : time_out(call);
 */
#pragma once

#include "mcp/call.h"

#define WAIT_DEFAULT_SECONDS 50 /* clients give up at 60 */
#define WAIT_MAX_SECONDS 300

/* What is left of TIMEOUT_NS, counted from the call's first run. 0 once the input has ended. */
int64_t wait_left_ns(const struct call *call, int64_t timeout_ns);

int64_t wait_elapsed_ms(const struct call *call);

/*
 * Has the handler, which returns this result, run again once FD is readable or hung up, or after
 * AT_MOST_NS. FD may be negative, and is closed in any case. Fails the call past CONTROL_MAX_WAITS.
 */
int wait_for(struct call *call, int fd, int64_t at_most_ns);
