/* Listing the cache, and removing from it. */
#pragma once

#include "launcher/cache/cache.h"

struct cached {
	struct cache_path path;
	char type[16];
	struct digest digest;
	char package[256];
	char version[256];
	int64_t bytes;
	int64_t used_ns;
};

/* The most recently used come first. */
struct inventory {
	struct cached *items;
	size_t count;
	int64_t bytes;
};

int inventory_take(const struct cache *cache, struct inventory *ret_inventory, struct error *error);
void inventory_release(struct inventory *inventory);
#define auto_inventory scoped(inventory_release)

/* For cache_publish. NULL when out of memory. */
cJSON *cached_record(const char *package, const char *version, int64_t bytes);

/* -EWOULDBLOCK while someone holds it. */
int cache_remove(const struct cache *cache, const struct cache_path *path);

/* Holds an entry for its use. One that a power cut damaged is removed, and counts as missing. */
bool cache_use(const struct cache *cache, const struct cache_path *path,
	       struct cache_entry *ret_entry);

/* Takes an entry out even if it is held. Its holders keep its files. */
void cache_withdraw(const struct cache *cache, const struct cache_path *path);

/* Removes what dead processes left, and the notes that lead nowhere. */
void cache_sweep(const struct cache *cache);

struct trimming {
	int64_t max_bytes;
	int64_t max_idle_ns; /* 0 for any time */

	size_t removed;
	int64_t freed_bytes;
	int64_t left_bytes;
};

/* As cache_remove, and counts it. */
int trimming_remove(struct trimming *trimming, const struct cache *cache,
		    const struct cached *item);

/* Removes the least recently used entries that nobody holds, and sweeps. */
int cache_trim(const struct cache *cache, struct trimming *trimming, struct error *error);
