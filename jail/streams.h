/*
 * The standard streams as the command gets them. A descriptor of a file grants all of that file: it
 * can be opened anew through /proc/self/fd, cut short, or given another mode. So a file that was
 * meant only to be read, or only to be added to, reaches the jail as a pipe, and a thread copies.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#define STREAM_COUNT 3

/* Copies between a file of the caller's and a pipe of the jail's. */
struct stream_pump {
	bool is_running;
	bool is_input;
	bool has_failed;
	atomic_bool is_stopping;
	int file;
	int inner_end; /* the jail's */
	int outer_end; /* the thread's, which closes it */
	pthread_t thread;
};

/* Starts zeroed. */
struct streams {
	int inner[STREAM_COUNT];
	struct stream_pump pumps[STREAM_COUNT];
};

/* The descriptors in OUTER stay the caller's. */
int streams_open(struct streams *streams, const int outer[static STREAM_COUNT]);

/*
 * Once the jail is empty: writes what is left, and leaves an input where the command stopped. False
 * if a file could not be read or written, which has been said.
 */
bool streams_close(struct streams *streams);
