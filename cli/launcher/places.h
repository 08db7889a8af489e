/* The launcher's own files, which no view and no jail may reach. */
#pragma once

#include <limits.h>

#include "cli/command.h"

#define LAUNCHER_MAX_PLACES 12

struct launcher_places {
	const char *paths[LAUNCHER_MAX_PLACES + 1]; /* ends with NULL */
	char buffers[LAUNCHER_MAX_PLACES][PATH_MAX];
	size_t count;
};

/* A fault in the launcher's settings stops no other command, but may print a warning. */
void launcher_places_find(const struct invocation *invocation, struct launcher_places *ret_places);
