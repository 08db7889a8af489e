/*
 * Closes the last descriptors of removed files. That is when their pages and blocks are freed,
 * which takes longer than all the rest of a removal, and which nobody needs to wait for.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#define JANITOR_MAX_PENDING 64

struct janitor {
	pthread_t thread;
	bool is_started;

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t wake;
	bool is_stopping;
	unsigned count;
	int pending[JANITOR_MAX_PENDING];
};

#define JANITOR_INIT                                                                \
	{                                                                           \
		.lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER \
	}

/* Takes over FD. If the janitor is behind, or cannot be started, the caller does the work. */
void janitor_close(struct janitor *janitor, int fd);

/* Returns once everything is closed. */
void janitor_stop(struct janitor *janitor);
