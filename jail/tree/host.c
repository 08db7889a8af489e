/* Bringing the host's paths into a layout, by no way that an agent could have chosen. */
#include <fcntl.h>

#include "jail/tree/internal.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/state/mounts.h"

#define MAX_LINKS 40

static bool is_agents(const struct layout *layout, const char *path)
{
	const struct mount *holder = layout_holder(layout, path);

	return layout_is_guarded(layout, path) || (holder && holder->kind == MOUNT_WRITE);
}

/* If REAL is a link, adds it, goes to where its text starts, and returns 1 with that text. */
static int take_link(const struct layout *layout, struct layout *linked, char *real,
		     char ret_text[static PATH_MAX])
{
	const int r = file_read_link(AT_FDCWD, real, ret_text);
	if (r < 0)
		return r == -EINVAL ? 0 : r;
	if (is_agents(layout, real))
		return -EPERM;

	if (linked && !path_map_get(&layout->mounts, real))
		layout_put(linked, MOUNT_LINK, ret_text, real);
	path_pop(real);
	if (*ret_text == '/')
		real[1] = '\0';
	return 1;
}

/*
 * Resolves PATH as the kernel would, and adds the links to LINKED unless that is NULL. -EPERM at a
 * link that an agent may have made.
 */
static int walk(const struct layout *layout, struct layout *linked, const char *path,
		char real[static PATH_MAX])
{
	char way[PATH_MAX];
	char text[PATH_MAX];
	char name[NAME_MAX + 1];
	int links = 0;

	text_copy(way, sizeof(way), path);
	strcpy(real, "/");
	for (const char *rest = way; path_next(&rest, name);) {
		if (text_equal(name, ".."))
			path_pop(real);
		if (path_is_dots(name))
			continue;

		const int r = path_push(real, name) < 0 ? -ENAMETOOLONG
							: take_link(layout, linked, real, text);
		if (r < 0)
			return r;
		if (r == 0)
			continue;
		if (++links > MAX_LINKS)
			return -ELOOP;
		if (path_push(text, rest) < 0)
			return -ENAMETOOLONG;
		rest = strcpy(way, text);
	}
	return 0;
}

int layout_follow(struct layout *layout, const char *path, char ret_real[static PATH_MAX])
{
	if (*path != '/')
		return -EINVAL;
	return walk(layout, layout, path, ret_real) ?: is_agents(layout, ret_real) ? -EPERM : 0;
}

int layout_locate(struct layout *layout, const char *path, char ret_real[static PATH_MAX])
{
	const int r = layout_follow(layout, path, ret_real);
	if (r != -ENOENT)
		return r;
	if (path_resolve(path, ret_real) < 0)
		return r;
	return is_agents(layout, ret_real) ? -EPERM : 0;
}

int layout_resolve(const struct layout *layout, const char *path, char ret_real[static PATH_MAX])
{
	if (*path != '/')
		return -EINVAL;

	const int r = walk(layout, NULL, path, ret_real);
	if (r < 0)
		return r;
	return is_agents(layout, ret_real) ? -EPERM : 0;
}

/* The host's versions of these lead to its processes, devices and sockets. */
static bool is_jails_own(const char *path)
{
	return path_below(path, "/proc") || path_below("/dev", path) ||
	       path_below(VIEW_SOCKETS_IN_JAIL, path) || path_below(path, VIEW_SOCKETS_IN_JAIL);
}

static bool is_device(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode));
}

int layout_grant(struct layout *layout, const char *path, bool writable, struct error *error)
{
	char real[PATH_MAX];

	const int r = walk(layout, layout, path, real);
	const struct guarded *around = layout_find_at_or_above(&layout->guarded, real, NULL);
	const struct guarded *within = path_map_any_within(&layout->guarded, real);

	if (around && r != -EPERM)
		return error_set(
			error, -EPERM,
			"%s leads into %s, to which a jail gets no second way; leave it out", path,
			around->name);
	if (r == -EPERM)
		return error_set(error, r, "an agent could redirect the link %s; name its target",
				 real);
	if (r < 0)
		return error_wrap(error, r, "cannot bring %s into the jail", path);
	if (is_jails_own(real))
		return error_set(error, -EPERM,
				 "%s would replace the jail's own /proc, /dev or /run; name only "
				 "what the command needs",
				 path);
	if (is_device(real))
		return error_set(error, -EPERM,
				 "%s is a device, and a jail can open only its own; leave it out",
				 path);
	/* A mask would not do: it moves along when a folder above it is renamed. */
	if (within && writable)
		return error_set(
			error, -EPERM,
			"%s holds %s (%s), so it cannot be writable; name a folder beside that",
			path, within->name, within->key.path);

	struct mount *mount = layout_put(layout, writable ? MOUNT_WRITE : MOUNT_READ, real, real);

	if (mount)
		mount->granted = true;
	return 0;
}

static bool is_private(const struct mount *mount)
{
	return mount->kind == MOUNT_KEPT || mount->kind == MOUNT_SCRATCH;
}

struct search {
	bool has_private;
	bool has_mask;
};

static void note_mount(void *record, void *context)
{
	const struct mount *mount = record;
	struct search *search = context;

	search->has_private |= is_private(mount);
	search->has_mask |= mount->kind == MOUNT_MASK;
}

/* PATH may well name the home folder, or /tmp. */
static bool holds_private(const struct layout *layout, const char *folder)
{
	struct search search = { 0 };

	path_map_each_within(&layout->mounts, folder, note_mount, &search);
	return search.has_private;
}

bool layout_hides_within(const struct layout *layout, const char *folder)
{
	struct search search = { 0 };

	path_map_each_within(&layout->mounts, folder, note_mount, &search);
	return search.has_private || search.has_mask || is_jails_own(folder) ||
	       path_map_any_within(&layout->guarded, folder);
}

bool layout_offer(struct layout *layout, const char *path)
{
	char real[PATH_MAX];

	if (layout_follow(layout, path, real) < 0 || is_jails_own(real) ||
	    path_map_get(&layout->mounts, real) || mount_shows_host(layout_holder(layout, real)) ||
	    holds_private(layout, real))
		return false;

	layout_put(layout, MOUNT_READ, real, real);
	return true;
}

void layout_offer_at(struct layout *layout, enum mount_kind kind, const char *path,
		     const char *place)
{
	const struct mount *holder = layout_holder(layout, place);
	char real[PATH_MAX];

	/* No mask would follow to the new place. */
	if (holder && is_private(holder) && layout_resolve(layout, path, real) == 0 &&
	    !layout_hides_within(layout, real))
		layout_put(layout, kind, real, place);
}
