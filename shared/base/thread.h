#pragma once

#include <pthread.h>
#include <stddef.h>

#define THREAD_MAX_SHARERS 16

typedef void *thread_work(void *context);

/* It takes no signals, nor do the threads that it starts: those stay where they are awaited. */
int thread_start_masked(pthread_t *ret_thread, thread_work *work, void *context);

/* How many of WANTED threads this process has cores for; at least one. */
size_t thread_count_for(size_t wanted);

/*
 * Runs WORK here and in as many more threads as are WANTED, have cores and can be started, and
 * waits for them all. So WORK takes its share of what is left, until nothing is.
 */
void thread_share(size_t wanted, thread_work *work, void *context);
