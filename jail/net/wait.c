/* Polling with a deadline and a descriptor that cancels the wait. */
#include "jail/net/wait.h"

#include <sys/socket.h>

#include "shared/base/clock.h"
#include "shared/base/error.h"

struct deadline deadline_after(int stop_fd, int64_t timeout_ns)
{
	return (struct deadline){ stop_fd, clock_monotonic_ns() + timeout_ns };
}

int wait_for_any(struct pollfd *fds, size_t count, struct deadline deadline)
{
	fds[count] = (struct pollfd){ .fd = deadline.stop_fd, .events = POLLIN };
	for (;;) {
		const int64_t left_ns = deadline.deadline_ns - clock_monotonic_ns();
		if (left_ns <= 0)
			return -ETIMEDOUT;

		const struct timespec left = timespec_from_ns(left_ns);
		const int ready = checked(ppoll(fds, count + 1, &left, NULL));
		if (ready > 0)
			return fds[count].revents ? -ECANCELED : 0;
		if (ready < 0 && ready != -EINTR)
			return ready;
	}
}

int wait_until_ready(int fd, short events, struct deadline deadline)
{
	struct pollfd fds[2] = { { .fd = fd, .events = events } };

	return wait_for_any(fds, 1, deadline);
}

ssize_t wait_receive(int fd, void *bytes, size_t size, struct deadline deadline)
{
	for (;;) {
		const int r = wait_until_ready(fd, POLLIN, deadline);
		if (r < 0)
			return r;

		const ssize_t length = recv(fd, bytes, size, 0);
		if (length >= 0 || errno != EAGAIN)
			return length < 0 ? last_error() : length;
	}
}
