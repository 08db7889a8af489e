/* The live views of a workspace. */
#pragma once

#include <stdint.h>

/* Calls VISIT with a connection to each one's guard, until it returns something other than 0. */
int views_each(const char *state_folder, int (*visit)(int connection, void *context),
	       void *context);

/* Has a live run's guard mark a checkpoint. -ESRCH if no guard answers for it. */
int control_mark_checkpoint(const char *state_folder, uint64_t number, const char *name);
