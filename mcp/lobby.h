/* Where calls wait (see wait.h): one thread, started for the first of them, looks after all. */
#pragma once

#include "control/client.h"
#include "mcp/call.h"

struct lobby {
	void (*hand_back)(struct call *call, void *context); /* called with no lock held */
	void *context;

	pthread_mutex_t lock; /* guards the rest */
	pthread_t thread;
	int stir_fd; /* negative while there is no thread */
	bool is_closed;
	struct call *calls[CONTROL_MAX_WAITS];
	size_t count;
};

void lobby_init(struct lobby *lobby, void (*hand_back)(struct call *call, void *context),
		void *context);

/* Keeps CALL until it is due or cancelled. If it cannot, it cuts the wait short. */
void lobby_admit(struct lobby *lobby, struct call *call);

/* A call may have been cancelled. */
void lobby_stir(struct lobby *lobby);

/* Cuts every wait short, now and from now on. Returns once all calls are handed back. */
void lobby_close(struct lobby *lobby);
