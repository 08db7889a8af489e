/* The live views of a workspace. */
#pragma once

/* Calls VISIT with a connection to each one's guard, until it returns something other than 0. */
int views_each(const char *state_folder, int (*visit)(int connection, void *context),
	       void *context);
