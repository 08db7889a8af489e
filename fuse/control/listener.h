/* The guard's end of the control socket: a thread for each connection. */
#pragma once

#include "control/wire.h"
#include "fuse/core/watcher.h"

struct control_connection {
	struct watcher *watcher; /* NULL for a free slot */
	pthread_t thread;
	atomic_bool finished;
	int fd;
	pid_t peer;
	bool of_agent;
	char folder[PATH_MAX]; /* from which its paths start */
	struct guard_call call;
	struct follower *follower; /* NULL until it follows a folder */
	struct authors *authors;
	struct team *team;	    /* NULL until it asks something of the team */
	struct attachment received; /* with the request at hand */
	struct attachment to_send;  /* with its reply */
};

struct listener {
	int fd;
	bool for_agent; /* a jail can reach it, so it answers only what an agent may ask */
	struct control_connection connections[CONTROL_MAX_CONNECTIONS];
};

/* Takes one waiting connection. Past the limit it is closed at once. */
void listener_accept(struct listener *listener, struct watcher *watcher);

/* Requests must still be served, since a connection may be waiting for the watcher. */
void listener_stop(struct listener *listener);

/* Takes over MESSAGE, a request, and gives its reply; NULL when out of memory. */
cJSON *connection_answer(struct control_connection *connection, cJSON *message,
			 bool *ret_is_wanted);

/* Ends all that the connection had begun. Its peer has gone, perhaps in the middle of a call. */
void connection_hang_up(struct control_connection *connection);
