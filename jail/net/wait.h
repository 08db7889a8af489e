/* Waiting on non-blocking sockets. Every wait ends with -ECANCELED once STOP_FD is readable. */
#pragma once

#include <poll.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define NO_DEADLINE INT64_MAX

struct deadline {
	int stop_fd;
	int64_t deadline_ns; /* monotonic; past it, -ETIMEDOUT */
};

struct deadline deadline_after(int stop_fd, int64_t timeout_ns);

/* Until one of COUNT descriptors is ready. FDS has room for one more, which this fills. */
int wait_for_any(struct pollfd *fds, size_t count, struct deadline deadline);
int wait_until_ready(int fd, short events, struct deadline deadline);

/* Whatever comes first, up to SIZE bytes; 0 at the end. */
ssize_t wait_receive(int fd, void *bytes, size_t size, struct deadline deadline);
