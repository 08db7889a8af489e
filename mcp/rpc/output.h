/* Whole lines to the client, from any thread. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

struct output {
	int fd;
	int stop_fd; /* once this is readable, nobody waits for a client that does not read */
	pthread_mutex_t lock;
	atomic_int failure; /* the first, after which nothing is written; -ECANCELED if stopped */
};

/* LINE includes its newline. False unless all of it was written. */
bool output_send(struct output *output, const char *line, size_t length);
