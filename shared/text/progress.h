/*
 * A line on standard error that says what a long command is doing. It shows only on a terminal, and
 * only once the work has taken half a second; stopping wipes it. A thread draws it, so it also
 * moves during a blocking call. Stop it before printing anything, and before a fork without exec.
 *
 *	auto_progress struct progress progress = { 0 };
 *	progress_start(&progress, "verifying the audit");
 */
#pragma once

#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

#include "shared/base/scope.h"

struct progress {
	const char *doing;
	_Atomic uint64_t done;
	_Atomic uint64_t total;
	bool is_running;
	sem_t stop;
	pthread_t painter;
};

/* PROGRESS is zeroed or stopped. DOING is our own ASCII text, and must last until the stop. */
void progress_start(struct progress *progress, const char *doing);

/* Adds a count to the line, or with a TOTAL a percentage. Cheap enough to call for every item. */
void progress_set(struct progress *progress, uint64_t done, uint64_t total);

/* Does nothing to one that is not running. */
void progress_stop(struct progress *progress);
#define auto_progress scoped(progress_stop)
