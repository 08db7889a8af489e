/* Checking, clearing and unmounting mountpoints, from outside the guard. */
#include "fuse/mountpoint.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "audit/log.h"
#include "control/client.h"
#include "fuse/lifeline.h"
#include "shared/base/clock.h"
#include "shared/fs/folder.h"
#include "shared/fs/path.h"
#include "shared/fs/process.h"
#include "shared/state/state.h"
#include "shared/text/text.h"

#define HELPER "fusermount3"
#define HELPER_TIMEOUT_NS (10 * NS_PER_SECOND)
#define GUARD_TIMEOUT_NS (60 * NS_PER_SECOND)

int mountpoint_check_fuse(struct error *error)
{
	auto_close const int device = checked(open("/dev/fuse", O_RDWR | O_CLOEXEC));

	if (device == -EACCES)
		return error_set(
			error, device,
			"FUSE is unusable: this user may not open /dev/fuse; give it mode 0666");
	if (device < 0)
		return error_set(
			error, device,
			"FUSE is unusable: /dev/fuse: %s; load the fuse module, or give the "
			"container that device",
			strerror(-device));
	return 0;
}

static int detach_with_helper(const char *path, bool lazily, struct error *error)
{
	char helper[PATH_MAX];
	auto_free char *complaint = NULL;
	int status;

	if (process_find_program(HELPER, path, helper) < 0)
		return error_set(error, -ENOENT,
				 "cannot unmount %s without " HELPER "; install fuse3", path);

	const struct capture capture = {
		.program = helper,
		.arguments = (const char *[]){ HELPER, lazily ? "-uz" : "-u", "--", path, NULL },
		.environment = (const char *[]){ NULL },
		.folder_fd = -EBADF,
		.stream = STDERR_FILENO,
		.timeout_ns = HELPER_TIMEOUT_NS,
		.max_bytes = MIB,
	};
	const ssize_t length = process_capture(&capture, &complaint, &status);
	if (length < 0)
		return error_wrap(error, (int)length, "cannot run %s", helper);
	if (status == 0)
		return 0;

	return error_set(error, strstr(complaint, strerror(EBUSY)) ? -EBUSY : -EPERM,
			 "cannot unmount %s: %.*s", path, (int)strcspn(complaint, "\n"), complaint);
}

int mountpoint_detach(const char *path, bool lazily, struct error *error)
{
	int r = checked(umount2(path, UMOUNT_NOFOLLOW | (lazily ? MNT_DETACH : 0)));

	if (r == -EPERM)
		r = detach_with_helper(path, lazily, error);
	else if (r < 0)
		error_wrap(error, r, "cannot unmount %s", path);
	if (r == -EBUSY)
		return error_set(
			error, r,
			"%s is busy; close what is open there and leave its folders, or use "
			"wardfs unmount --force",
			path);
	return r;
}

/* 1 with RET_VIEW if a view is mounted at exactly PATH. */
static int find_view(const char *path, struct view_mount *ret_view)
{
	const int r = mounts_find_view(path, ret_view);

	return r <= 0 ? r : text_equal(ret_view->mountpoint, path);
}

/* The kernel caches most of what could be asked, but never this. */
bool mountpoint_is_dead(const char *mountpoint)
{
	struct statfs filesystem;

	return statfs(mountpoint, &filesystem) < 0 && (errno == ENOTCONN || errno == ECONNABORTED);
}

/* The process behind a view's socket, or a negative errno if there is none. */
static pid_t find_guard(const struct view_mount *view)
{
	auto_close const int connection = wire_connect(view->control_socket);

	return connection < 0 ? connection : wire_peer(connection);
}

bool mountpoint_is_stuck(const struct view_mount *view)
{
	const pid_t guard = find_guard(view);

	return guard > 0 && process_is_zombie(guard);
}

static int free_if_stuck(const struct view_mount *view, struct error *error)
{
	if (!mountpoint_is_stuck(view))
		return 0;

	auto_close const int guard = process_open(find_guard(view));
	const int number = fusectl_connection_of(AT_FDCWD, view->mountpoint);
	auto_close const int abort_fd = number < 0 ? number : fusectl_open_abort(number);
	int r = MIN(abort_fd, 0);
	if (r == 0)
		r = fusectl_abort(abort_fd);

	/* A guard that was only slow to die needs no abort. */
	if (guard < 0 || process_await(guard, r < 0 ? NS_PER_SECOND : GUARD_TIMEOUT_NS) == 0)
		return 0;
	return error_set(error, -EBUSY,
			 "the guard of %s was killed, but is stuck in the kernel; as root, run: "
			 "umount --force --lazy %s",
			 view->mountpoint, view->mountpoint);
}

static int check_apart(const struct config *config, const char *path, struct error *error)
{
	const char *workspace = config->workspace_root;
	struct view_mount view;

	if (path_below(path, workspace) || path_below(workspace, path))
		return error_set(
			error, -EINVAL,
			"the mountpoint %s and the workspace %s are nested; choose a mountpoint "
			"beside the workspace",
			path, workspace);
	if (path_below(config->state_dir, path))
		return error_set(
			error, -EINVAL,
			"the mountpoint %s would cover the state directory %s; choose another",
			path, config->state_dir);
	if (mounts_find_view(path, &view) > 0 && !text_equal(view.mountpoint, path))
		return error_set(
			error, -EINVAL,
			"the mountpoint %s is nested in the view at %s; choose one outside it",
			path, view.mountpoint);
	return 0;
}

static int check_vacant(const char *path, struct error *error)
{
	auto_listing struct listing listing = { 0 };

	if (mounts_is_mountpoint(path) > 0)
		return error_set(
			error, -EBUSY,
			"the mountpoint %s is busy: something is mounted there already; unmount "
			"it, or choose another",
			path);

	auto_close const int fd = checked(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC));
	const int r = fd < 0 ? fd : listing_read(fd, "", &listing);
	if (r == -ENOENT)
		return error_set(error, r, "the mountpoint %s does not exist; make it with mkdir",
				 path);
	if (r < 0)
		return error_set(error, r,
				 "cannot use the mountpoint %s: %s; choose an empty folder", path,
				 strerror(-r));
	if (listing.count)
		return error_set(error, -ENOTEMPTY,
				 "the mountpoint %s is not empty; choose an empty folder", path);
	return 0;
}

int mountpoint_prepare(const struct config *config, const char *typed,
		       char ret_path[static PATH_MAX], struct error *error)
{
	struct view_mount view;

	int r = path_resolve(typed, ret_path);
	if (r < 0)
		return error_wrap(error, r, "cannot use the mountpoint %s", typed);

	r = check_apart(config, ret_path, error);
	while (r == 0 && find_view(ret_path, &view) > 0 && (r = free_if_stuck(&view, error)) == 0 &&
	       mountpoint_is_dead(ret_path))
		r = mountpoint_detach(ret_path, true, error);
	if (r < 0)
		return r;
	return check_vacant(ret_path, error);
}

void mountpoint_sweep(const char *state_folder)
{
	auto_listing struct listing listing = { 0 };
	char views[PATH_MAX];
	char path[PATH_MAX];
	struct error ignored;

	if (path_join(views, state_folder, STATE_VIEWS) < 0)
		return;

	auto_close const int fd = open(views, O_PATH | O_DIRECTORY | O_CLOEXEC);
	listing_read(fd, "", &listing);
	for (int i = 0; i < listing.count; i++) {
		const char *name = listing.entries[i]->d_name;

		if (!text_ends_with(name, VIEW_SOCKET_SUFFIX) || path_join(path, views, name) < 0)
			continue;

		auto_close const int connection = wire_connect(path);
		if (connection != -ECONNREFUSED)
			continue;

		path[strlen(path) - strlen(VIEW_SOCKET_SUFFIX)] = '\0';
		if (mounts_is_mountpoint(path) > 0)
			mountpoint_detach(path, true, &ignored);
		rmdir(path);
		if (strlen(path) + strlen(VIEW_AGENT_SUFFIX) < PATH_MAX)
			unlink(strcat(path, VIEW_AGENT_SUFFIX));
		unlinkat(fd, name, 0);
	}
}

/* A descriptor of the guard's process, or a negative errno if there is none. */
static int open_guard(const struct view_mount *view)
{
	const pid_t guard = find_guard(view);

	return guard < 0 ? guard : process_open(guard);
}

static int stop_guard(int guard, const char *path, struct error *error)
{
	/* A copy of the mount in another namespace would keep it running. */
	syscall(SYS_pidfd_send_signal, guard, SIGTERM, NULL, 0);

	const int r = process_await(guard, GUARD_TIMEOUT_NS);
	return r < 0 ? error_wrap(error, r, "%s is unmounted, but its guard has not ended", path)
		     : 0;
}

/* The guard itself is in the view while it replays changes from outside. */
static void ask_guard_to_leave(const struct view_mount *view)
{
	auto_close const int connection = wire_connect(view->control_socket);

	if (connection >= 0)
		control_announce_unmount(connection);
}

int mountpoint_unmount(const char *typed, bool lazily, struct error *error)
{
	char path[PATH_MAX];
	char state_folder[PATH_MAX];
	struct view_mount view;

	int r = path_resolve(typed, path);
	if (r == 0)
		r = find_view(path, &view);
	if (r < 0)
		return error_wrap(error, r, "cannot look for a view at %s", typed);
	if (r == 0)
		return error_set(error, -EINVAL,
				 "%s is not a wardfs mountpoint; findmnt -t fuse." VIEW_SUBTYPE
				 " lists them",
				 typed);

	r = free_if_stuck(&view, error);
	if (r < 0)
		return r;

	auto_close const int guard = open_guard(&view);
	r = mountpoint_detach(path, lazily || guard < 0, error);
	if (r == -EBUSY) {
		ask_guard_to_leave(&view);
		r = mountpoint_detach(path, lazily, error);
	}
	if (r == 0 && guard >= 0)
		r = stop_guard(guard, path, error);
	if (r < 0)
		return r;

	/* Whatever the guard could not commit is still in its spool. */
	state_of_socket(view.control_socket, state_folder);
	return audit_recover(state_folder, error);
}
