/*
 * A sleeping process that frees a view's users when its guard is killed.
 *
 * Closing /dev/fuse does that as a rule. But a thread that is invalidating a cache waits, deaf to
 * SIGKILL, for any lock that a program holds during a request, and keeps all of the guard's
 * descriptors open meanwhile. The program waits for its answer, and so both wait for ever.
 *
 * Since the process as a whole never ends then, what is watched is its main thread: that holds a
 * robust mutex, which the kernel passes on when the thread dies.
 */
#pragma once

#include <pthread.h>
#include <sys/types.h>

/* Aborting a view's connection fails each of its requests, waiting or yet to come. */

/* The number of a view's connection. This asks the guard nothing. */
int fusectl_connection_of(int folder_fd, const char *view);

/*
 * Opens the connection's abort file. Numbers are used again, but the descriptor stays bound to its
 * view even once that is gone.
 */
int fusectl_open_abort(int number);

int fusectl_abort(int abort_fd);

struct lifeline {
	pid_t process; /* 0 until it is started */
	int channel;
	pthread_mutex_t *alive; /* in shared memory */
};

/* Call these from the main thread, and this one first of all, while the process is small. */
int lifeline_start(struct lifeline *ret_lifeline);

/* From now on the guard's death aborts the connection of this NUMBER. */
int lifeline_arm(const struct lifeline *lifeline, int number);

/* Lets the process end, which lifeline_release waits for. */
void lifeline_dismiss(struct lifeline *lifeline);
void lifeline_release(struct lifeline *lifeline);
