/*
 * The cache's notes say what a reference last resolved to, so that it can be served without a
 * registry, or a file without being hashed. A note is a JSON object whose "entry" is a path in the
 * cache, and it lasts as long as that entry. Losing one only costs time.
 */
#pragma once

#include "launcher/cache.h"

/* NULL if there is no note under KEY, or it is damaged. */
cJSON *cache_note_read(const struct cache *cache, const char *key);

void cache_note_write(const struct cache *cache, const char *key, const cJSON *note);
void cache_note_remove(const struct cache *cache, const char *key);

struct cache_path cache_note_entry(const cJSON *note);

/* Removes the notes whose entries are gone, and any beyond 4096. */
void cache_notes_prune(const struct cache *cache);
