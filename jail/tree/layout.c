#include "jail/tree/layout.h"

#include <fcntl.h>

#include "jail/tree/internal.h"
#include "jail/tree/mirrors.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* Moves PATH to its parent. False at the root, where nothing is ever mounted. */
static bool climb(char *path)
{
	path_pop(path);
	return *path_name(path);
}

void *layout_find_at_or_above(const struct path_map *map, const char *path,
			      bool (*suits)(const void *record))
{
	char folder[PATH_MAX];

	text_copy(folder, sizeof(folder), path);
	do {
		void *record = path_map_get(map, folder);

		if (record && (!suits || suits(record)))
			return record;
	} while (climb(folder));
	return NULL;
}

static bool has_content(const void *record)
{
	const struct mount *mount = record;

	return mount->kind != MOUNT_MASK && mount->kind != MOUNT_LINK;
}

const struct mount *layout_holder(const struct layout *layout, const char *path)
{
	return layout_find_at_or_above(&layout->mounts, path, has_content);
}

bool layout_is_guarded(const struct layout *layout, const char *path)
{
	return layout_find_at_or_above(&layout->guarded, path, NULL);
}

static bool is_no_link(const void *record)
{
	return ((const struct mount *)record)->kind != MOUNT_LINK;
}

bool layout_is_masked(const struct layout *layout, const char *path)
{
	const struct mount *nearest = layout_find_at_or_above(&layout->mounts, path, is_no_link);

	return nearest && nearest->kind == MOUNT_MASK;
}

bool layout_shows(const struct layout *layout, const char *path)
{
	return mount_shows_host(layout_find_at_or_above(&layout->mounts, path, is_no_link));
}

struct mount *layout_put(struct layout *layout, enum mount_kind kind, const char *source,
			 const char *path)
{
	const bool full = layout->mounts.count >= LAYOUT_MAX_MOUNTS;
	struct mount *mount = full ? NULL : path_map_put(&layout->mounts, path, sizeof(*mount));

	if (!mount) {
		layout->failure = full ? -E2BIG : -ENOMEM;
		return NULL;
	}
	*mount = (struct mount){ .key = mount->key, .kind = kind };
	text_copy(mount->source, sizeof(mount->source), source ?: "");
	return mount;
}

void layout_mask(struct layout *layout, const char *path)
{
	char real[PATH_MAX];

	if (path_resolve(path, real) < 0)
		return;

	const struct mount *mount = path_map_get(&layout->mounts, real);

	if (!mount || (mount->kind == MOUNT_READ && !mount->granted))
		layout_put(layout, MOUNT_MASK, NULL, real);
}

struct guarding {
	struct layout *layout;
	const char *name;
};

static void guard_place(const char *path, void *context)
{
	const struct guarding *guarding = context;
	struct guarded *guarded = path_map_put(&guarding->layout->guarded, path, sizeof(*guarded));

	if (guarded)
		guarded->name = guarding->name;
	else
		guarding->layout->failure = -ENOMEM;
	layout_mask(guarding->layout, path);
}

void layout_guard(struct layout *layout, const char *path, const char *name)
{
	struct guarding guarding = { layout, name };
	char named[PATH_MAX];
	char real[PATH_MAX];

	/* Whoever can replace a link on the way decides what PATH means next time. */
	text_copy(named, sizeof(named), path);
	do {
		char folder[PATH_MAX];
		char text[PATH_MAX];

		text_copy(folder, sizeof(folder), named);
		path_pop(folder);
		if (file_read_link(AT_FDCWD, named, text) >= 0 && path_resolve(folder, real) == 0 &&
		    path_push(real, path_below(path, folder)) >= 0)
			guard_place(real, &guarding);
	} while (climb(named));

	const int r = path_resolve(path, real) ?: mirrors_each(real, guard_place, &guarding);
	if (r < 0)
		layout->failure = r;
}

void layout_release(struct layout *layout)
{
	path_map_clear(&layout->mounts);
	path_map_clear(&layout->guarded);
}
