/* The largest few of any number of paths. Of equals, the first offered ranks higher. */
#pragma once

#include "mcp/call.h"

#define RANKING_PLACES 10

/* Starts zeroed. */
struct ranking {
	struct ranked {
		char *path;
		double size;
	} places[RANKING_PLACES];
	size_t count;
};

int ranking_offer(struct ranking *ranking, const char *path, double size);

/* Adds an array of paths and sizes. False when out of memory. */
bool ranking_to_json(const struct ranking *ranking, const struct call *call, cJSON *object,
		     const char *key);

void ranking_release(struct ranking *ranking);
