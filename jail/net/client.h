/* One connection from the jail, from its first byte to its last. The caller closes CLIENT. */
#pragma once

#include <pthread.h>

#include "jail/net/proxy.h"

/* What all the proxy's connections share. */
struct proxy_shared {
	struct proxy_options options;
	pthread_mutex_t record_lock;
	int stop_fd; /* readable once the proxy is stopping */
};

/* CLIENT says in HTTP where it wants to go. */
void client_serve_http(struct proxy_shared *shared, int client);

/* CLIENT came to a port that leads straight to TARGET. */
void client_serve_forwarded(struct proxy_shared *shared, int client, const struct endpoint *target);

/* Answers that there are too many connections, without waiting for anything. */
void client_turn_away(int client);
