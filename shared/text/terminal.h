/* What may be sent to a stream besides plain text. Nothing else in wardfs decides that. */
#pragma once

#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

#include "shared/base/scope.h"

#define COLOUR_BOLD "\033[1m"
#define COLOUR_RED "\033[31m"
#define COLOUR_GREEN "\033[32m"
#define COLOUR_YELLOW "\033[33m"
#define COLOUR_CYAN "\033[36m"
#define COLOUR_PLAIN "\033[m"

/* Whether FD is a terminal that understands escape sequences. */
bool terminal_is_capable(int fd);

/* The same, unless NO_COLOR is set. */
bool terminal_takes_colour(int fd);

/*
 * A line on standard error that says what a long command is doing. It shows only on a terminal, and
 * only once the work has taken half a second; stopping wipes it. A thread draws it, so it also
 * moves during a blocking call. Stop it before printing anything, and before a fork without exec.
 *
 *	auto_progress struct progress progress = { 0 };
 *	progress_start(&progress, "verifying the audit");
 */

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
