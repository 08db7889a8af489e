/* The launcher's own files, which no view and no jail may reach. */
#pragma once

#include <limits.h>
#include <stddef.h>

#define LAUNCHER_MAX_PLACES 12

struct launcher_places {
	const char *paths[LAUNCHER_MAX_PLACES + 1]; /* ends with NULL */
	char buffers[LAUNCHER_MAX_PLACES][PATH_MAX];
	size_t count;
};

/*
 * Lists the paths. CACHE_DIR is the value of --cache-dir, or NULL. A fault in the launcher's
 * settings does not fail this, but may print a warning.
 */
void launcher_places_find(const char *cache_dir, struct launcher_places *ret_places);
