/* What the files behind layout.h share. */
#pragma once

#include "jail/tree/layout.h"
#include "shared/text/text.h"

struct guarded {
	struct path_key key;
	const char *name;
};

/* The nearest record that SUITS, which may be NULL. */
void *layout_find_at_or_above(const struct path_map *map, const char *path,
			      bool (*suits)(const void *record));

/* Whether it shows the host's own files of that path. */
static inline bool mount_shows_host(const struct mount *mount)
{
	return mount &&
	       (mount->kind == MOUNT_READ || mount->kind == MOUNT_WRITE ||
		mount->kind == MOUNT_OVERLAY) &&
	       text_equal(mount->source, mount->key.path);
}
