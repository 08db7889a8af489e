/*
 * Makes the namespace with a short-lived bubblewrap, and mounts a jail's overlay in a copy of it.
 */
#include "jail/view_namespace.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/socket.h>

#include "jail/bubblewrap.h"
#include "shared/base/channel.h"
#include "shared/base/clock.h"
#include "shared/fs/file.h"
#include "shared/fs/namespace.h"
#include "shared/fs/path.h"
#include "shared/fs/process.h"
#include "shared/text/text.h"

#define VIEW_NAMESPACE_FLAG "--jail-stage"
#define TIMEOUT_NS (30 * NS_PER_SECOND)

void view_namespace_hand_over_if_asked(char *const *argv)
{
	if (!argv[0] || !argv[1] || !text_equal(argv[1], VIEW_NAMESPACE_FLAG))
		return;

	const int namespace = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);

	_exit(namespace < 0 || channel_send(STDIN_FILENO, "", 1, namespace) < 0);
}

/* Through bubblewrap, since some systems let no other program make a user namespace. */
static int make_namespace(const char *view, const char *workspace, int channel, struct error *error)
{
	const char *program = bubblewrap_find(error);
	auto_free char *complaint = NULL;
	char self[PATH_MAX];
	int status;

	if (!program)
		return -ENOENT;
	if (!realpath("/proc/self/exe", self))
		return error_wrap(error, last_error(), "cannot find wardfs's own program");

	const struct capture capture = {
		.program = program,
		.arguments = (const char *[]){ program, "--unshare-user", "--dev-bind", "/", "/",
					       "--bind", view, workspace, "--chdir", "/", "--",
					       self, VIEW_NAMESPACE_FLAG, NULL },
		.environment = (const char *[]){ NULL },
		.folder_fd = -EBADF,
		.input_fd = channel,
		.stream = STDERR_FILENO,
		.timeout_ns = TIMEOUT_NS,
		.max_bytes = MIB,
	};
	const ssize_t length = process_capture(&capture, &complaint, &status);
	if (length < 0)
		return error_wrap(error, (int)length, "cannot run %s", program);
	return status == 0 ? 0 : bubblewrap_word_complaint(complaint, error);
}

static int open_namespace(const char *view, const char *workspace, struct error *error)
{
	int ends[2];
	int namespace;
	char nothing;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
		return error_wrap(error, last_error(), "cannot prepare for jails");

	auto_close const int ours = ends[0];
	auto_close const int theirs = ends[1];
	int r = jail_check_nesting(error);
	if (r < 0)
		return r;

	r = make_namespace(view, workspace, theirs, error);
	if (r < 0)
		return r;

	r = channel_receive(ours, &nothing, 1, &namespace);
	if (r == 0)
		r = namespace;
	return r < 0 ? error_wrap(error, r, "cannot prepare for jails") : r;
}

void view_namespace_open(const char *view, const char *workspace,
			 struct view_namespace *ret_view_namespace)
{
	ret_view_namespace->fd = open_namespace(view, workspace, &ret_view_namespace->failure);
}

/* A copy keeps our mounts from other jails. */
static int enter_copy(const struct view_namespace *view_namespace)
{
	const int r = namespace_enter_mounts(view_namespace->fd);

	return r < 0 ? r : checked(unshare(CLONE_NEWNS));
}

static int make_folders_above(char *path)
{
	for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		if (mkdir(path, 0755) < 0)
			return last_error();
	}
	return 0;
}

/* Straight into the upper layer, which is still empty and so has no link to lead elsewhere. */
static int plant_file(const struct workspace_overlay *overlay)
{
	/* Caches of compiled code go by size and by the second of the last change. */
	static const struct timespec long_ago[] = { { .tv_sec = 1 }, { .tv_sec = 1 } };
	char path[PATH_MAX];

	if (path_join(path, "upper", overlay->path) < 0)
		return -ENAMETOOLONG;

	int r = make_folders_above(path);
	if (r < 0)
		return r;

	auto_close const int fd =
		checked(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
	if (fd < 0)
		return fd;

	r = file_write_all(fd, overlay->bytes, overlay->length);
	if (r < 0)
		return r;
	return checked(futimens(fd, long_ago));
}

/* Three mounts pile up at the workspace's path: the view, the upper layer's store, the overlay. */
int workspace_overlay_enter(const struct workspace_overlay *overlay, int64_t max_bytes)
{
	const unsigned long flags = MS_NOSUID | MS_NODEV;
	const char *workspace = overlay->workspace;
	char layers[128];
	char size[32];

	int r = enter_copy(overlay->view_namespace);
	if (r < 0)
		return r;

	auto_close const int view = checked(open(workspace, O_PATH | O_CLOEXEC));
	if (view < 0)
		return view;

	snprintf(size, sizeof(size), "size=%" PRId64, max_bytes);
	snprintf(layers, sizeof(layers), "lowerdir=%s,upperdir=upper,workdir=work,userxattr",
		 file_path_of(view).text);
	if (mount("tmpfs", workspace, "tmpfs", flags, size) < 0 || chdir(workspace) < 0 ||
	    mkdir("work", 0700) < 0)
		return last_error();

	r = plant_file(overlay);
	if (r < 0)
		return r;
	return checked(mount("overlay", workspace, "overlay", flags, layers));
}
