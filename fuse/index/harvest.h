/* Reads files into new segments of the index, on several cores. */
#pragma once

#include "fuse/index/inventory.h"

/* Sized to take well under a second, after which the caller reports progress or gives up. */
#define HARVEST_MAX_FILES ((size_t)8 * SEGMENT_SLOTS)
#define HARVEST_MAX_BYTES (8 * SEGMENT_TEXT_BYTES)

/* Starts zeroed. */
struct harvest {
	struct index_file *files;
	struct inventory_entry **entries;
	size_t count;
	int64_t bytes;
};

static inline bool harvest_is_full(const struct harvest *harvest)
{
	return harvest->count == HARVEST_MAX_FILES || harvest->bytes >= HARVEST_MAX_BYTES;
}

int harvest_add(struct harvest *harvest, const char *path, struct inventory_entry *entry);

/* Gives each entry its place, or marks it as unindexable. */
int harvest_index(struct harvest *harvest, int root_fd, struct store *store);

void harvest_release(struct harvest *harvest);
#define auto_harvest scoped(harvest_release)
