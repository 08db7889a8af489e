#include "jail/tree/layout.h"

#include <fcntl.h>

#include "jail/tree/kept.h"
#include "jail/tree/mirrors.h"
#include "shared/base/file.h"
#include "shared/base/path.h"
#include "shared/base/text.h"
#include "shared/state/mounts.h"

#define MAX_LINKS 40

struct guarded {
	struct path_key key;
	const char *name;
};

/* Moves PATH to its parent. False at the root, where nothing is ever mounted. */
static bool climb(char *path)
{
	path_pop(path);
	return *path_name(path);
}

static void *find_at_or_above(const struct path_map *map, const char *path,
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

static bool is_needed(const void *record)
{
	return ((const struct mount *)record)->needed;
}

/* Whether it shows the host's own files of that path. */
static bool shows_host(const struct mount *mount)
{
	return mount && (mount->kind == MOUNT_READ || mount->kind == MOUNT_WRITE) &&
	       text_equal(mount->source, mount->key.path);
}

const struct mount *layout_holder(const struct layout *layout, const char *path)
{
	return find_at_or_above(&layout->mounts, path, has_content);
}

bool layout_is_guarded(const struct layout *layout, const char *path)
{
	return find_at_or_above(&layout->guarded, path, NULL);
}

static void put(struct layout *layout, enum mount_kind kind, const char *source, const char *path,
		bool granted)
{
	const bool full = layout->mounts.count >= LAYOUT_MAX_MOUNTS;
	struct mount *mount = full ? NULL : path_map_put(&layout->mounts, path, sizeof(*mount));

	if (!mount) {
		layout->failure = full ? -E2BIG : -ENOMEM;
		return;
	}
	mount->kind = kind;
	mount->granted = granted;
	text_copy(mount->source, sizeof(mount->source), source ?: "");
}

void layout_put(struct layout *layout, enum mount_kind kind, const char *source, const char *path)
{
	put(layout, kind, source, path, false);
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

static bool is_agents(const struct layout *layout, const char *path)
{
	const struct mount *holder = layout_holder(layout, path);

	return layout_is_guarded(layout, path) || (holder && holder->kind == MOUNT_WRITE);
}

/* If REAL is a link, adds it, goes to where its text starts, and returns 1 with that text. */
static int take_link(struct layout *layout, char *real, char ret_text[static PATH_MAX])
{
	const int r = file_read_link(AT_FDCWD, real, ret_text);
	if (r < 0)
		return r == -EINVAL ? 0 : r;
	if (is_agents(layout, real))
		return -EPERM;

	if (!path_map_get(&layout->mounts, real))
		layout_put(layout, MOUNT_LINK, ret_text, real);
	path_pop(real);
	if (*ret_text == '/')
		real[1] = '\0';
	return 1;
}

/* Resolves PATH as the kernel would. -EPERM at a link that an agent may have made. */
static int walk(struct layout *layout, const char *path, char real[static PATH_MAX])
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

		const int r =
			path_push(real, name) < 0 ? -ENAMETOOLONG : take_link(layout, real, text);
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
	return walk(layout, path, ret_real) ?: is_agents(layout, ret_real) ? -EPERM : 0;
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

	const int r = walk(layout, path, real);
	const struct guarded *around = find_at_or_above(&layout->guarded, real, NULL);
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

	put(layout, writable ? MOUNT_WRITE : MOUNT_READ, real, real, true);
	return 0;
}

static bool is_private(const struct mount *mount)
{
	return mount->kind == MOUNT_KEPT || mount->kind == MOUNT_SCRATCH;
}

struct search {
	const char *folder;
	bool found;
};

static void find_private(void *record, void *context)
{
	const struct mount *mount = record;
	struct search *search = context;

	search->found |= is_private(mount) && path_below(mount->key.path, search->folder);
}

/* PATH may well name the home folder, or /tmp. */
static bool holds_private(const struct layout *layout, const char *folder)
{
	struct search search = { folder, false };

	if (path_map_any_within(&layout->mounts, folder))
		path_map_each(&layout->mounts, find_private, &search);
	return search.found;
}

bool layout_offer(struct layout *layout, const char *path)
{
	char real[PATH_MAX];

	if (layout_follow(layout, path, real) < 0 || is_jails_own(real) ||
	    path_map_get(&layout->mounts, real) || shows_host(layout_holder(layout, real)) ||
	    holds_private(layout, real))
		return false;

	layout_put(layout, MOUNT_READ, real, real);
	return true;
}

void layout_offer_at(struct layout *layout, enum mount_kind kind, const char *path,
		     const char *place)
{
	struct layout scratch = { .guarded = layout->guarded };
	char real[PATH_MAX];

	/* The links are not wanted, and no mask would follow to the new place. */
	if (layout_follow(&scratch, path, real) == 0 && !is_jails_own(real) &&
	    !path_map_any_within(&layout->guarded, real) && !holds_private(layout, real)) {
		const struct mount *holder = layout_holder(layout, place);

		if (holder && is_private(holder))
			layout_put(layout, kind, real, place);
	}
	path_map_clear(&scratch.mounts);
}

static bool changes_anything(const struct mount *mount, const struct mount *holder)
{
	if (holder && holder->kind == MOUNT_VIEW)
		return mount->kind == MOUNT_VIEW;
	if (mount->kind == MOUNT_MASK)
		return shows_host(holder);
	if (mount->kind == MOUNT_LINK)
		return !shows_host(holder) && !(holder && holder->kind == MOUNT_PROC);
	if (mount->kind == MOUNT_READ && shows_host(mount))
		return !shows_host(holder) || holder->kind != MOUNT_READ;
	return true;
}

/* Parents come before their children. */
static void settle_mount(void *record, void *context)
{
	struct mount *mount = record;
	struct layout *layout = context;
	const char *path = mount->key.path;
	const struct mount *holder = find_at_or_above(&layout->mounts, path, is_needed);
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

void layout_release(struct layout *layout)
{
	path_map_clear(&layout->mounts);
	path_map_clear(&layout->guarded);
}
