/* Records by path, ordered so that what lies within a folder is found as quickly as one path. */
#pragma once

#include <stddef.h>

#include "shared/base/scope.h"

/* The first member of every record. */
struct path_key {
	const char *path;
};

struct path_map {
	void *tree;
	size_t count;
};

void *path_map_get(const struct path_map *map, const char *path);

/* The record for PATH or else for the nearest folder above it, the root included; or NULL. */
void *path_map_nearest(const struct path_map *map, const char *path);

/* Some record at or below FOLDER, or NULL. */
void *path_map_any_within(const struct path_map *map, const char *folder);

/* The record for PATH: a zeroed one of SIZE bytes if it is new, NULL when out of memory. */
void *path_map_put(struct path_map *map, const char *path, size_t size);

/* Both free the records. */
void path_map_remove(struct path_map *map, void *record);
void path_map_clear(struct path_map *map);

#define auto_path_map scoped(path_map_clear)

/* VISIT may change a record, but not this map. */
void path_map_each(const struct path_map *map, void (*visit)(void *record, void *context),
		   void *context);
void path_map_each_within(const struct path_map *map, const char *folder,
			  void (*visit)(void *record, void *context), void *context);
