/*
 * The open files that allow a shared, writable mapping. A store into one is no request, and reaches
 * us only when the kernel writes its page back. If another agent has reserved the file by then, it
 * is refused. So that nothing from before is lost that way, a new reservation waits while a thread
 * of ours has the kernel write those pages back. The thread starts with the first such file.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>

struct guard;
struct handle;

/* Guarded by guard->lock. */
struct flusher {
	pthread_t thread;
	bool has_started;
	bool is_stopped;
};

void mappings_add(struct guard *guard, struct handle *handle);
void mappings_remove(struct guard *guard, struct handle *handle);

/* The guard is not locked. Requests must still be served. */
void mappings_stop(struct guard *guard);
