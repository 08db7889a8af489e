/* The guard's end of the control socket: a thread for each connection. */
#pragma once

#include "fuse/core/watcher.h"
#include "shared/control/wire.h"

struct connection {
	struct watcher *watcher; /* NULL for a free place */
	pthread_t thread;
	atomic_bool finished;
	int fd;
	pid_t peer;
	struct call call;
};

struct control {
	int listen_fd;
	struct connection connections[CONTROL_MAX_CONNECTIONS];
};

/* Takes one waiting connection. Past the limit it is closed at once. */
void control_accept(struct control *control, struct watcher *watcher);

/* Requests must still be served, since a connection may be waiting for the watcher. */
void control_stop(struct control *control);
