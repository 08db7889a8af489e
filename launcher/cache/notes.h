/*
 * What a reference last led to, so that it can be served without a registry, or a file without
 * being hashed. A note is a JSON object whose "entry" is a path in the cache, and it lasts as long
 * as that entry. Losing one only costs time.
 */
#pragma once

#include "launcher/cache/cache.h"

/* NULL if there is none, or it is damaged. */
cJSON *note_read(const struct cache *cache, const char *key);

void note_write(const struct cache *cache, const char *key, const cJSON *note);
void note_remove(const struct cache *cache, const char *key);

struct cache_path note_entry(const cJSON *note);

/* Removes those whose entries are gone, and any beyond 4096. */
void notes_prune(const struct cache *cache);
