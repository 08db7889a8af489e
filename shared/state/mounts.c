#include "shared/state/mounts.h"

#include <mntent.h>

#include "shared/base/error.h"
#include "shared/base/scope.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define TABLE "/proc/self/mounts"

/* Returns whether the mount is a view. */
static bool take_entry(const struct mntent *entry, struct view_mount *ret_mount)
{
	text_copy(ret_mount->mountpoint, PATH_MAX, entry->mnt_dir);
	text_copy(ret_mount->control_socket, PATH_MAX, entry->mnt_fsname);
	return text_equal(entry->mnt_type, "fuse." VIEW_SUBTYPE);
}

/* The mount that shows at PATH: 1 if that is a view, else 0. */
static int find_holder(const char *path, struct view_mount *ret_mount)
{
	auto_fclose FILE *table = fopen(TABLE, "re");
	char strings[4 * PATH_MAX];
	struct mntent entry;
	bool is_view = false;

	if (!table)
		return last_error();

	*ret_mount->mountpoint = '\0';
	while (getmntent_r(table, &entry, strings, sizeof(strings))) {
		if (!path_below(path, entry.mnt_dir) ||
		    strlen(entry.mnt_dir) < strlen(ret_mount->mountpoint))
			continue;
		is_view = take_entry(&entry, ret_mount);
	}
	return is_view;
}

int mounts_find_view(const char *path, struct view_mount *ret_view)
{
	return find_holder(path, ret_view);
}

int mounts_each_view(void (*visit)(const struct view_mount *view, void *context), void *context)
{
	auto_fclose FILE *table = fopen(TABLE, "re");
	char strings[4 * PATH_MAX];
	struct view_mount view;
	struct mntent entry;

	if (!table)
		return last_error();

	while (getmntent_r(table, &entry, strings, sizeof(strings))) {
		if (take_entry(&entry, &view))
			visit(&view, context);
	}
	return 0;
}

bool view_is_jailed(const struct view_mount *view)
{
	const char *name = path_below(view->control_socket, VIEW_SOCKETS_IN_JAIL);

	return name && !strchr(name, '/');
}

int mounts_is_mountpoint(const char *path)
{
	struct view_mount holder;
	const int r = find_holder(path, &holder);

	return r < 0 ? r : text_equal(holder.mountpoint, path);
}
