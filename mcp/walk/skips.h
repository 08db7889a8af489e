/* What a tool left out, and why. All are counted; the first few, by path, are kept. */
#pragma once

#include "mcp/call.h"

#define SKIPS_LISTED 50

struct skip {
	struct denial reason;
	char path[];
};

/* Starts zeroed. Threads may add at once. */
struct skips {
	pthread_mutex_t lock;
	size_t count;
	size_t listed_count;
	struct skip *listed[SKIPS_LISTED];
};

/* Whether ERROR is about one entry, so that the others may still succeed. */
bool skips_may_skip(int error);

/* PATH is in the workspace. */
int skips_add(struct skips *skips, const char *path, const struct denial *reason);

/* Adds PATH because of ERROR, or of the refusal behind it; or else fails the call. */
int skips_add_error(struct skips *skips, struct call *call, const char *path, int error);

/* Unless nothing was skipped, adds "skipped" and "skippedCount". False when out of memory. */
bool skips_to_json(const struct skips *skips, const struct call *call, cJSON *object);

/* Unless nothing was skipped, adds a block of text in which the paths follow HEADING. */
int skips_to_text(const struct skips *skips, struct call *call, const char *heading);

void skips_release(struct skips *skips);
#define auto_skips scoped(skips_release)
