/* Decides which of the host's files a jail sees, and where. */
#include "jail/tree/layout.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "jail/tree/kept.h"
#include "shared/base/error.h"
#include "shared/base/scope.h"
#include "shared/config/places.h"
#include "shared/fs/file.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/state/mounts.h"
#include "shared/text/text.h"

/* The host may have bind-mounted a folder in several places, and each must be hidden. */

/* A host path that no grant may lead to. */
struct guarded_path {
	struct path_key key;
	const char *name; /* for messages */
};

struct host_mount {
	char device[32];
	char root[PATH_MAX]; /* within its filesystem */
	char mountpoint[PATH_MAX];
};

/* The kernel writes a space, tab, newline or backslash as \ooo. */
static void unescape(char *text)
{
	char *to = text;

	for (const char *from = text; *from; to++) {
		const bool escaped = *from == '\\' && strspn(from + 1, "01234567") >= 3;

		*to = (char)(escaped ? (from[1] & 7) << 6 | (from[2] & 7) << 3 | (from[3] & 7)
				     : *from);
		from += escaped ? 4 : 1;
	}
	*to = '\0';
}

/* Escaped, a path can be four times as long as PATH_MAX. */
static bool next_mount(FILE *table, struct host_mount *ret_mount)
{
	auto_free char *root = NULL;
	auto_free char *mountpoint = NULL;

	if (fscanf(table, "%*s %*s %31s %ms %ms%*[^\n]", ret_mount->device, &root, &mountpoint) !=
	    3)
		return false;
	unescape(root);
	unescape(mountpoint);
	text_copy(ret_mount->root, sizeof(ret_mount->root), root);
	text_copy(ret_mount->mountpoint, sizeof(ret_mount->mountpoint), mountpoint);
	return true;
}

/* Visits a real PATH, and each other place where all or part of it shows. */
static int mirrors_each(const char *path, void (*visit)(const char *mirror, void *context),
			void *context)
{
	auto_fclose FILE *table = fopen("/proc/self/mountinfo", "re");
	struct host_mount holder = { .device = "" };
	struct host_mount mount;
	char inner[PATH_MAX];
	char mirror[PATH_MAX];

	if (!table)
		return last_error();

	visit(path, context);
	while (next_mount(table, &mount)) {
		if (path_below(path, mount.mountpoint) &&
		    strlen(mount.mountpoint) >= strlen(holder.mountpoint))
			holder = mount;
	}
	if (!*holder.device)
		return 0; /* in a chroot, the root's mount is not listed */
	if (path_join(inner, holder.root, path_below(path, holder.mountpoint)) < 0)
		return -ENAMETOOLONG;

	rewind(table);
	while (next_mount(table, &mount)) {
		const char *rest =
			path_below(mount.root, inner) ? "" : path_below(inner, mount.root);

		if (rest && text_equal(mount.device, holder.device) &&
		    path_join(mirror, mount.mountpoint, rest) == 0)
			visit(mirror, context);
	}
	return 0;
}

/* Adding and finding mounts. */

/* Moves PATH to its parent. False at the root, where nothing is ever mounted. */
static bool climb(char *path)
{
	path_pop(path);
	return *path_name(path);
}

/* The nearest record that SUITS, which may be NULL. */
static void *layout_find_at_or_above(const struct path_map *map, const char *path,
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
	struct guarded_path *guarded =
		path_map_put(&guarding->layout->guarded, path, sizeof(*guarded));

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

	int r = path_resolve(path, real);
	if (r == 0)
		r = mirrors_each(real, guard_place, &guarding);
	if (r < 0)
		layout->failure = r;
}

void layout_release(struct layout *layout)
{
	path_map_clear(&layout->mounts);
	path_map_clear(&layout->guarded);
}

/* Bringing the host's paths into a layout, by no way that an agent could have chosen. */

static bool is_agent_controlled(const struct layout *layout, const char *path)
{
	const struct mount *holder = layout_holder(layout, path);

	return layout_is_guarded(layout, path) || (holder && holder->kind == MOUNT_WRITE);
}

struct host_way {
	const struct layout *layout;
	struct layout *linked; /* gets the links; may be NULL */
	const char *real;
};

static int take_link(const char *name, UNUSED const char *rest, char ret_text[static PATH_MAX],
		     void *context)
{
	const struct host_way *way = context;

	if (path_is_dots(name))
		return 0;

	const int r = file_read_link(AT_FDCWD, way->real, ret_text);
	if (r < 0)
		return r == -EINVAL ? 0 : r;
	if (is_agent_controlled(way->layout, way->real))
		return -EPERM;

	if (way->linked && !path_map_get(&way->layout->mounts, way->real))
		layout_put(way->linked, MOUNT_LINK, ret_text, way->real);
	return 1;
}

/*
 * Resolves PATH, and adds the links to LINKED unless that is NULL. -EPERM at a link that an agent
 * may have made.
 */
static int resolve_links(const struct layout *layout, struct layout *linked, const char *path,
			 char real[static PATH_MAX])
{
	strcpy(real, "/");
	return path_follow(real, path, take_link, &(struct host_way){ layout, linked, real });
}

int layout_follow(struct layout *layout, const char *path, char ret_real[static PATH_MAX])
{
	if (*path != '/')
		return -EINVAL;

	const int r = resolve_links(layout, layout, path, ret_real);
	if (r < 0)
		return r;
	return is_agent_controlled(layout, ret_real) ? -EPERM : 0;
}

int layout_locate(struct layout *layout, const char *path, char ret_real[static PATH_MAX])
{
	const int r = layout_follow(layout, path, ret_real);
	if (r != -ENOENT)
		return r;
	if (path_resolve(path, ret_real) < 0)
		return r;
	return is_agent_controlled(layout, ret_real) ? -EPERM : 0;
}

int layout_resolve(const struct layout *layout, const char *path, char ret_real[static PATH_MAX])
{
	if (*path != '/')
		return -EINVAL;

	const int r = resolve_links(layout, NULL, path, ret_real);
	if (r < 0)
		return r;
	return is_agent_controlled(layout, ret_real) ? -EPERM : 0;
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

	const int r = resolve_links(layout, layout, path, real);
	const struct guarded_path *around = layout_find_at_or_above(&layout->guarded, real, NULL);
	const struct guarded_path *within = path_map_any_within(&layout->guarded, real);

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

struct mount_summary {
	bool has_private;
	bool has_mask;
};

static void note_mount(void *record, void *context)
{
	const struct mount *mount = record;
	struct mount_summary *summary = context;

	summary->has_private |= is_private(mount);
	summary->has_mask |= mount->kind == MOUNT_MASK;
}

/* PATH may well name the home folder, or /tmp. */
static bool holds_private(const struct layout *layout, const char *folder)
{
	struct mount_summary summary = { 0 };

	path_map_each_within(&layout->mounts, folder, note_mount, &summary);
	return summary.has_private;
}

bool layout_hides_within(const struct layout *layout, const char *folder)
{
	struct mount_summary summary = { 0 };

	path_map_each_within(&layout->mounts, folder, note_mount, &summary);
	return summary.has_private || summary.has_mask || is_jails_own(folder) ||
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

/* Deciding which of a layout's mounts are needed. */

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

/* What every jail starts with. */

static const struct {
	enum mount_kind kind;
	const char *path;
	const char *source;
} own_mounts[] = {
	{ MOUNT_PROC, "/proc", NULL },	     { MOUNT_DEV, "/dev", NULL },
	{ MOUNT_SCRATCH, "/run", NULL },     { MOUNT_SCRATCH, "/tmp", NULL },
	{ MOUNT_SCRATCH, "/var/tmp", NULL }, { MOUNT_LINK, "/var/run", "../run" },
};

/* Not /var, /srv or /mnt, where services keep their data and sockets. */
static const char *const system_paths[] = {
	"/usr",
	"/bin",
	"/sbin",
	"/lib",
	"/lib32",
	"/lib64",
	"/libx32",
	"/etc",
	"/opt",
	"/nix/store",
	"/gnu/store",
	"/sys/devices/system/cpu",
	"/sys/kernel/mm",
	/* These may be links that lead elsewhere. */
	"/etc/resolv.conf",
	"/etc/hosts",
	"/etc/localtime",
	"/etc/ssl/certs",
};

#define ETC "/etc"

struct etc_walk {
	struct layout *layout;
	int fd;
};

static void mask_in_etc(const struct etc_walk *walk, const char *path)
{
	char absolute[PATH_MAX];

	if (path_join(absolute, ETC, path) == 0)
		layout_mask(walk->layout, absolute);
}

static int mask_if_private(const struct walk_entry *entry, void *context)
{
	const struct etc_walk *walk = context;
	const mode_t for_others = entry->type == DT_DIR ? S_IXOTH : S_IROTH;
	struct stat status;

	if (entry->type == DT_LNK)
		return 0;
	if (fstatat(walk->fd, entry->path, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	    (status.st_mode & for_others))
		return 0;

	mask_in_etc(walk, entry->path);
	return WALK_SKIP;
}

static int mask_unlisted(const char *path, UNUSED int code, void *context)
{
	mask_in_etc(context, path);
	return 0;
}

/* Root needs no capability to read what root owns, such as /etc/shadow and the host's keys. */
static void mask_what_others_cannot_read(struct layout *layout)
{
	auto_close const int fd = open(ETC, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct etc_walk walk = { layout, fd };
	const struct folder_visitor visitor = { .visit = mask_if_private,
						.fail = mask_unlisted,
						.context = &walk };

	if (fd < 0 || folder_walk(fd, "", &visitor) < 0)
		layout_mask(layout, ETC);
}

void layout_add_system(struct layout *layout)
{
	for (size_t i = 0; i < COUNT_OF(own_mounts); i++)
		layout_put(layout, own_mounts[i].kind, own_mounts[i].source, own_mounts[i].path);
	for (size_t i = 0; i < COUNT_OF(system_paths); i++)
		layout_offer(layout, system_paths[i]);
	if (geteuid() == 0)
		mask_what_others_cannot_read(layout);
}

void layout_guard_own_files(struct layout *layout, const struct config *config)
{
	char usual_state[PATH_MAX];

	for (size_t i = 0; i < config->own_paths.count; i++)
		layout_guard(layout, config->own_paths.items[i].text, "wardfs's config");
	layout_guard(layout, config->state_dir, "wardfs's state");
	/* With --state-dir, this one still has the control sockets of other runs. */
	if (places_state_folder(usual_state) == 0)
		layout_guard(layout, usual_state, "wardfs's state");
}
