#include "mcp/rpc/output.h"

#include <limits.h>
#include <poll.h>

#include "shared/base/error.h"
#include "shared/base/scope.h"

/*
 * Other programs may share the descriptor, so it stays blocking. Once it polls as writable, it
 * takes PIPE_BUF bytes without waiting.
 */
static ssize_t write_some(const struct output *output, const char *bytes, size_t length)
{
	struct pollfd ready[] = {
		{ .fd = output->fd, .events = POLLOUT },
		{ .fd = output->stop_fd, .events = POLLIN },
	};

	if (TEMP_FAILURE_RETRY(poll(ready, COUNT_OF(ready), -1)) < 0)
		return last_error();
	if (!ready[0].revents)
		return -ECANCELED;

	const ssize_t wrote = write(output->fd, bytes, MIN(length, PIPE_BUF));
	if (wrote < 0)
		return errno == EAGAIN || errno == EINTR ? 0 : last_error();
	return wrote;
}

bool output_send(struct output *output, const char *line, size_t length)
{
	HOLD(&output->lock);

	for (size_t done = 0; done < length && !output->failure;) {
		const ssize_t wrote = write_some(output, line + done, length - done);

		if (wrote < 0)
			output->failure = (int)wrote;
		else
			done += (size_t)wrote;
	}
	return !output->failure;
}
