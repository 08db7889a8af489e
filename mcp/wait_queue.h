/* The calls that wait (see call_wait_for). One thread, started for the first, polls for all. */
#pragma once

#include "control/client.h"
#include "mcp/tools/call.h"

struct wait_queue {
	void (*resume)(struct call *call, void *context); /* called with no lock held */
	void *context;

	pthread_mutex_t lock; /* guards the rest */
	pthread_t thread;
	int wake_fd; /* negative while there is no thread */
	bool is_closed;
	struct call *calls[CONTROL_MAX_WAITS];
	size_t count;
};

void wait_queue_init(struct wait_queue *queue, void (*resume)(struct call *call, void *context),
		     void *context);

/* Keeps CALL until it is due or cancelled. If it cannot, it cuts the wait short. */
void wait_queue_add(struct wait_queue *queue, struct call *call);

/* Has the queue look for calls that were cancelled. */
void wait_queue_wake(struct wait_queue *queue);

/* Cuts every wait short, now and from now on. Returns once all calls are handed back. */
void wait_queue_close(struct wait_queue *queue);
