/* Decides on a host, has the verdict recorded, and connects. */
#pragma once

#include <pthread.h>

#include "jail/net/proxy.h"

/* What all connections share. */
struct gate {
	struct proxy_options options;
	pthread_mutex_t record_lock;
	int stop_fd; /* readable once the proxy is stopping */
};

/*
 * Returns a non-blocking socket to TARGET. -EACCES is a refusal, and -ENOLINK means that the
 * verdict could not be recorded. The error is for the program that asked.
 */
int gate_open(struct gate *gate, const struct endpoint *target, struct error *error);
