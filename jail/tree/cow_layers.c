/*
 * Brings each layer up to date before a run, mounts the overlays from a child, and tidies up after.
 */
#include "jail/tree/cow_layers.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "jail/tree/kept.h"
#include "jail/tree/layout.h"
#include "shared/base/clock.h"
#include "shared/fs/folder.h"
#include "shared/fs/namespace.h"
#include "shared/fs/path.h"
#include "shared/state/mounts.h"
#include "shared/text/text.h"

#define LAYERS_IN_JAIL VIEW_SOCKETS_IN_JAIL "/layers"
#define MAX_DEPTH 64
#define NPM_LOGS "_logs"

/* The kernel's marks on a layer's folder: it hides the host's, or was copied from the host's. */
#define OPAQUE_MARK "user.overlay.opaque"
#define ORIGIN_MARK "user.overlay.origin"

/* The kernel makes this for a volatile mount, and mounts no more while it is there. */
#define IN_USE_MARK "work/work/incompat"

static const char *layers_of(const struct layout *layout)
{
	const struct mount *mount = path_map_get(&layout->mounts, LAYERS_IN_JAIL);

	return mount->source;
}

void cow_layers_init(struct layout *layout, const char *layers)
{
	layout_put(layout, MOUNT_KEPT, layers, LAYERS_IN_JAIL);
}

static bool was_copied_up(int upper_fd, const char *name)
{
	auto_close const int fd = file_open_beneath(upper_fd, name, O_RDONLY | O_DIRECTORY);

	return fd >= 0 && fgetxattr(fd, ORIGIN_MARK, NULL, 0) >= 0;
}

static bool changed_after(int folder_fd, const char *name, struct statx_timestamp time)
{
	struct stat status;

	return fstatat(folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       timespec_to_ns(status.st_ctim) >
		       timespec_to_ns((struct timespec){ time.tv_sec, time.tv_nsec });
}

/*
 * SQLite's files belong together, so all are the jail's or all the host's. The jail's lack whatever
 * the host has added since they were copied, however late their last write.
 */
static void refresh_database(int upper_fd, int lower_fd, const char *name,
			     struct statx_timestamp copied)
{
	static const char *const suffixes[] = { "", "-wal", "-shm", "-journal" };
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s-wal", name);
	if (!changed_after(lower_fd, name, copied) && !changed_after(lower_fd, path, copied))
		return;
	for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
		snprintf(path, sizeof(path), "%s%s", name, suffixes[i]);
		folder_remove_all(upper_fd, path);
	}
}

/*
 * Whether NAME is a log or index of a database in the layer. Its whiteout stays too, or the host's
 * log would be applied to the jail's database.
 */
static bool goes_with_database(int upper_fd, const char *name)
{
	const char *suffix = strstr(name, ".db-");
	char database[NAME_MAX + 1];
	struct stat status;

	if (!suffix)
		return false;
	text_copy(database, (size_t)(suffix - name) + sizeof(".db"), name);
	return fstatat(upper_fd, database, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       S_ISREG(status.st_mode);
}

static void refresh_file(int upper_fd, int lower_fd, const char *name)
{
	struct statx upper;

	if (statx(upper_fd, name, AT_SYMLINK_NOFOLLOW, STATX_CTIME | STATX_BTIME, &upper) < 0)
		return;
	if (!(upper.stx_mask & STATX_BTIME))
		upper.stx_btime = upper.stx_ctime;

	if (text_ends_with(name, ".db"))
		refresh_database(upper_fd, lower_fd, name, upper.stx_btime);
	else if (changed_after(lower_fd, name, upper.stx_ctime))
		folder_remove_all(upper_fd, name);
}

static void refresh_folder(int upper_fd, int lower_fd, const char *name, int depth);

/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it */
static void refresh_entry(int upper_fd, int lower_fd, const struct dirent *entry, int depth)
{
	const char *name = entry->d_name;
	const bool is_folder = entry->d_type == DT_DIR;
	struct stat lower;

	if (goes_with_database(upper_fd, name))
		return;
	if (entry->d_type == DT_CHR) {
		unlinkat(upper_fd, name, 0); /* a whiteout */
	} else if (fstatat(lower_fd, name, &lower, AT_SYMLINK_NOFOLLOW) < 0) {
		/* What is left of a package that the host removed would pass for all of it. */
		if (is_folder && was_copied_up(upper_fd, name))
			folder_remove_all(upper_fd, name);
	} else if (is_folder && S_ISDIR(lower.st_mode)) {
		refresh_folder(upper_fd, lower_fd, name, depth + 1);
		/* An emptied one would outlast the host's, and be read again at every start. */
		unlinkat(upper_fd, name, AT_REMOVEDIR);
	} else {
		refresh_file(upper_fd, lower_fd, name);
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it */
static void refresh_folder(int upper_fd, int lower_fd, const char *name, int depth)
{
	auto_close const int upper = file_open_beneath(upper_fd, name, O_RDONLY | O_DIRECTORY);
	auto_close const int lower = file_open_beneath(lower_fd, name, O_PATH | O_DIRECTORY);
	auto_listing struct listing listing = { 0 };

	if (upper < 0 || lower < 0 || depth > MAX_DEPTH || listing_read(upper, "", &listing) < 0)
		return;
	if (fgetxattr(upper, OPAQUE_MARK, NULL, 0) >= 0)
		fremovexattr(upper, OPAQUE_MARK);
	for (int i = 0; i < listing.count; i++)
		refresh_entry(upper, lower, listing.entries[i], depth);
}

/* npm keeps the command lines of all the person's projects beside its cache. */
static int hide_npm_logs(int upper_fd, int lower_fd, const char *source)
{
	if (!text_ends_with(source, "/.npm") && faccessat(lower_fd, NPM_LOGS, F_OK, 0) < 0)
		return 0;

	unlinkat(upper_fd, NPM_LOGS, 0);
	mkdirat(upper_fd, NPM_LOGS, 0700);

	auto_close const int fd = file_open_beneath(upper_fd, NPM_LOGS, O_RDONLY | O_DIRECTORY);

	return fd >= 0 && fsetxattr(fd, OPAQUE_MARK, "y", 1, 0) == 0 ? 0 : -EPERM;
}

/* A layer is never synced, so one that was in use when the machine stopped may be damaged. */
static bool was_cut_off(int layer_fd)
{
	const int64_t boot_ns = clock_wall_ns() - clock_ns(CLOCK_BOOTTIME);
	struct stat status;

	return fstatat(layer_fd, IN_USE_MARK, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       timespec_to_ns(status.st_ctim) < boot_ns;
}

static int make_upper(const struct layout *layout, const char *layer, const char *place)
{
	const struct mount *holder = layout_holder(layout, place);
	char upper[PATH_MAX];

	if (path_join(upper, layer, "upper") < 0)
		return -ENAMETOOLONG;
	if (access(upper, F_OK) < 0 && holder && holder->kind == MOUNT_KEPT &&
	    *path_below(place, holder->key.path))
		kept_move_out(holder->source, path_below(place, holder->key.path), upper);
	return folder_make_all(AT_FDCWD, upper, 0700);
}

static int prepare_layer(const struct layout *layout, const char *source, const char *place)
{
	char layer[PATH_MAX];

	int r = path_join(layer, layers_of(layout), kept_name_for(place).text);
	if (r == 0)
		r = folder_make_all(AT_FDCWD, layer, 0700);
	if (r < 0)
		return r;

	auto_close const int fd = checked(open(layer, O_PATH | O_DIRECTORY | O_CLOEXEC));
	if (fd < 0)
		return fd;
	if (was_cut_off(fd))
		folder_remove_all(fd, "upper");
	folder_remove_all(fd, "work");

	r = make_upper(layout, layer, place);
	if (r >= 0)
		r = checked(mkdirat(fd, "work", 0700));
	if (r < 0)
		return r;

	auto_close const int upper = file_open_beneath(fd, "upper", O_PATH | O_DIRECTORY);
	auto_close const int lower = open(source, O_PATH | O_DIRECTORY | O_CLOEXEC);

	folder_open_to_owner(upper);
	refresh_folder(upper, lower, "", 0);
	return hide_npm_logs(upper, lower, source);
}

int cow_layers_add(struct layout *layout, const char *source, const char *place, bool is_settings)
{
	/* An overlay looks through the mounts within its folder, and so through masks. */
	if (layout_is_masked(layout, source) || layout_hides_within(layout, source))
		return -EPERM;

	const int r = prepare_layer(layout, source, place);
	if (r < 0)
		return r;

	struct mount *mount = layout_put(layout, MOUNT_OVERLAY, source, place);
	if (!mount)
		return layout->failure;
	mount->is_settings = is_settings;
	return 0;
}

bool cow_layers_are_wanted(const struct layout *layout)
{
	return path_map_get(&layout->mounts, LAYERS_IN_JAIL);
}

/* Runs in the child. The path goes through folders that another live jail can write. */
static int mount_overlay(const struct mount *overlay)
{
	auto_close const int root = checked(open("/", O_PATH | O_CLOEXEC));
	auto_close const int fd = file_open_beneath(root, overlay->key.path + 1, O_PATH);
	const struct kept_name layer = kept_name_for(overlay->key.path);
	char options[512];

	if (fd < 0)
		return fd;
	if (fchdir(fd) < 0)
		return last_error();

	/* Without volatile, the end of a run would wait for the whole disk to be synced. */
	snprintf(options, sizeof(options),
		 "lowerdir=.,upperdir=%s/%s/upper,workdir=%s/%s/work,userxattr,volatile",
		 LAYERS_IN_JAIL, layer.text, LAYERS_IN_JAIL, layer.text);
	const int r = checked(mount("overlay", ".", "overlay", MS_NOSUID | MS_NODEV, options));

	if (r < 0 && !overlay->is_settings)
		umount2(".", MNT_DETACH);
	return r;
}

/* CONTEXT is a cursor into the results, which the child shares with us. */
static void mount_next(void *record, void *context)
{
	const struct mount *mount = record;
	int **result = context;

	if (mount->kind == MOUNT_OVERLAY && mount->needed)
		*(*result)++ = mount_overlay(mount);
}

static void take_result(void *record, void *context)
{
	struct mount *mount = record;
	const int **result = context;

	if (mount->kind == MOUNT_OVERLAY && mount->needed)
		mount->failure = *(*result)++;
}

static _Noreturn void mount_all(const struct layout *layout, int namespace_fd, int *results)
{
	const int r = namespace_enter_mounts(namespace_fd);
	if (r < 0)
		_exit(-r);

	path_map_each(&layout->mounts, mount_next, &results);
	_exit(-checked(umount2(LAYERS_IN_JAIL, MNT_DETACH)));
}

static int await_child(pid_t pid)
{
	int status;

	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return last_error();
	return WIFEXITED(status) ? -WEXITSTATUS(status) : -ECHILD;
}

int cow_layers_mount(struct layout *layout, int namespace_fd)
{
	const size_t size = LAYOUT_MAX_MOUNTS * sizeof(int);
	int *results = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (results == MAP_FAILED)
		return last_error();

	const pid_t pid = checked(fork());
	if (pid == 0)
		mount_all(layout, namespace_fd, results);

	const int r = pid < 0 ? pid : await_child(pid);
	const int *cursor = results;

	path_map_each(&layout->mounts, take_result, &cursor);
	munmap(results, size);
	return r;
}

static void finish_layer(void *record, void *context)
{
	const struct mount *mount = record;
	char work[PATH_MAX];

	if (mount->kind != MOUNT_OVERLAY ||
	    path_join(work, context, kept_name_for(mount->key.path).text) < 0)
		return;

	auto_close const int fd = open(work, O_PATH | O_DIRECTORY | O_CLOEXEC);

	folder_remove_all(fd, "work");
}

void cow_layers_finish(const struct layout *layout)
{
	if (cow_layers_are_wanted(layout))
		path_map_each(&layout->mounts, finish_layer, (char *)layers_of(layout));
}
