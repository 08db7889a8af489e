/*
 * Closes the last descriptors of removed files. That is when their pages and blocks are freed,
 * which takes longer than all the rest of a removal, and which nobody needs to wait for.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define JANITOR_MAX_PENDING 64

struct janitor {
	pthread_t thread;
	bool is_started;

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t wake;
	bool is_stopping;
	int64_t busy_until_ns; /* INT64_MAX while it has work */
	unsigned count;
	int pending[JANITOR_MAX_PENDING];
};

#define JANITOR_INIT                                                                \
	{                                                                           \
		.lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER \
	}

/* Takes over FD. If the janitor is behind, or cannot be started, the caller does the work. */
void janitor_close(struct janitor *janitor, int fd);

/* Whether it has held a descriptor at any time after SINCE_NS. */
bool janitor_was_busy(struct janitor *janitor, int64_t since_ns);

/* Returns once everything is closed. */
void janitor_stop(struct janitor *janitor);
