/* A thread that keeps a running jail's logins and settings the same as the person's. */
#pragma once

#include <pthread.h>

#include "run/home/settings.h"

/* A zeroed one is stopped. */
struct refresher {
	const struct settings *settings; /* NULL unless it runs */
	pthread_t thread;
	int inotify_fd;
	int stop_fd;
	int failure; /* of the latest round */
	struct error error;
};

/* Starts nothing if there is nothing to follow. */
int refresher_start(struct refresher *refresher, const struct settings *settings);

/* Ends with one more round, for a login that was renewed at the last moment. */
void refresher_stop(struct refresher *refresher);
