/* Deciding which of a layout's mounts are needed. */
#include <sys/stat.h>

#include "jail/tree/internal.h"
#include "jail/tree/kept.h"
#include "shared/fs/path.h"

static bool is_needed(const void *record)
{
	return ((const struct mount *)record)->needed;
}

static bool changes_anything(const struct mount *mount, const struct mount *holder)
{
	if (holder && holder->kind == MOUNT_VIEW)
		return mount->kind == MOUNT_VIEW;
	if (mount->kind == MOUNT_MASK)
		return mount_shows_host(holder);
	if (mount->kind == MOUNT_LINK)
		return !mount_shows_host(holder) && !(holder && holder->kind == MOUNT_PROC);
	if (mount->kind == MOUNT_READ && mount_shows_host(mount))
		return !mount_shows_host(holder) || holder->kind != MOUNT_READ;
	return true;
}

/* Parents come before their children. */
static void settle_mount(void *record, void *context)
{
	struct mount *mount = record;
	struct layout *layout = context;
	const char *path = mount->key.path;
	const struct mount *holder = layout_find_at_or_above(&layout->mounts, path, is_needed);
	struct stat status = { .st_mode = S_IFDIR };

	mount->in_view = mount->kind == MOUNT_VIEW || (holder && holder->in_view);
	mount->needed = changes_anything(mount, holder);
	if (mount->needed && mount->kind == MOUNT_MASK)
		mount->needed = lstat(path, &status) == 0;
	if (mount->kind == MOUNT_READ || mount->kind == MOUNT_WRITE)
		stat(mount->source, &status);
	mount->is_folder = S_ISDIR(status.st_mode);
	if (!mount->needed || !holder || holder->kind != MOUNT_KEPT || layout->failure)
		return;

	const char *inside = path_below(path, holder->key.path);

	if (mount->kind == MOUNT_LINK) {
		layout->failure = kept_make_link(holder->source, inside, mount->source);
		mount->needed = false;
	} else {
		layout->failure = kept_make_mountpoint(holder->source, inside, mount->is_folder);
	}
}

int layout_settle(struct layout *layout, struct error *error)
{
	path_map_each(&layout->mounts, settle_mount, layout);
	if (layout->failure == -E2BIG)
		return error_set(error, -E2BIG,
				 "the jail would need over %d mounts; shorten PATH, or allow a "
				 "folder in place of its many files",
				 LAYOUT_MAX_MOUNTS);
	return layout->failure ? error_wrap(error, layout->failure, "cannot lay out the jail") : 0;
}
