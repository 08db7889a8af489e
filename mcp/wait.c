#include "mcp/wait.h"

#include "control/client.h"
#include "shared/base/clock.h"

int64_t wait_left_ns(const struct call *call, int64_t timeout_ns)
{
	const int64_t left_ns = call->wait.began_ns + timeout_ns - clock_monotonic_ns();

	return call->wait.is_cut_short ? 0 : MAX(left_ns, 0);
}

int64_t wait_elapsed_ms(const struct call *call)
{
	return (clock_monotonic_ns() - call->wait.began_ns) / NS_PER_MS;
}

int wait_for(struct call *call, int fd, int64_t at_most_ns)
{
	auto_close int owned = fd;

	const int r = control_call_pause(call->control, &call->wait.ticket);
	if (r == -EBUSY)
		return call_fail(call, "TOO_MANY_WAITS",
				 "let a waiting call end, or cancel one; one wait is enough",
				 "%d calls of this agent are waiting already", CONTROL_MAX_WAITS);
	if (r < 0)
		return r;

	call->wait.is_wanted = true;
	call->wait.fd = take_fd(&owned);
	call->wait.until_ns = clock_monotonic_ns() + at_most_ns;
	return 0;
}
