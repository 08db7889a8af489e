/* Turns a spec into bubblewrap's options, starts bubblewrap, and words its failures. */
#include "jail/bubblewrap.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "jail/init.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define OPTIONS_FD_TEXT "5"
#define OPTIONS_FD 5
#define PASSED_FDS (OPTIONS_FD + 1)
#define MAX_COMPLAINT_BYTES (64 * KIB)

/* Not along PATH: a folder there may be one that an agent can write. */
static const char *const programs[] = { "/usr/bin/bwrap", "/usr/local/bin/bwrap",
					"/run/current-system/sw/bin/bwrap" };

struct option_writer {
	FILE *options;
	const struct jail_spec *spec;
	bool at_views;
};

#define ADD_OPTION(writer, ...) add_words(writer, (const char *const[]){ __VA_ARGS__, NULL })

static void add_words(const struct option_writer *writer, const char *const *words)
{
	for (; *words; words++)
		fwrite(*words, strlen(*words) + 1, 1, writer->options);
}

static void add_scratch(const struct option_writer *writer, const char *path)
{
	const int64_t bytes = writer->spec->limits.memory_bytes;
	char size[24];

	/* Files in a tmpfs are memory, which no rlimit counts. */
	snprintf(size, sizeof(size), "%" PRId64, bytes);
	if (bytes)
		ADD_OPTION(writer, "--size", size);
	if (path_below(path, JAIL_RUNTIME_FOLDERS))
		ADD_OPTION(writer, "--perms", "0700");
	ADD_OPTION(writer, "--tmpfs", path);
}

static void add_proc(const struct option_writer *writer, const char *path)
{
	ADD_OPTION(writer, "--proc", path);
	/* Root needs no capability to write the kernel's settings, core_pattern among them. */
	if (geteuid() == 0)
		ADD_OPTION(writer, "--remount-ro", path);
}

static void add_mount(void *record, void *context)
{
	const struct mount *mount = record;
	const struct option_writer *writer = context;
	const char *path = mount->key.path;

	if (!mount->needed || mount->in_view != writer->at_views)
		return;

	switch (mount->kind) {
	case MOUNT_READ:
	case MOUNT_OVERLAY:
		return ADD_OPTION(writer, "--ro-bind", mount->source, path);
	case MOUNT_WRITE:
	case MOUNT_VIEW:
	case MOUNT_KEPT:
		return ADD_OPTION(writer, "--bind", mount->source, path);
	case MOUNT_SCRATCH:
		return add_scratch(writer, path);
	case MOUNT_LINK:
		return ADD_OPTION(writer, "--symlink", mount->source, path);
	case MOUNT_MASK:
		/* No device opens through a bind, so a masked file gives EACCES. */
		return mount->is_folder ? ADD_OPTION(writer, "--tmpfs", path)
					: ADD_OPTION(writer, "--ro-bind", "/dev/null", path);
	case MOUNT_PROC:
		return add_proc(writer, path);
	case MOUNT_DEV:
		return ADD_OPTION(writer, "--dev", path);
	}
}

/* Makes a masked folder read-only. That comes last, as mountpoints may have to be made in it. */
static void seal_mask(void *record, void *context)
{
	const struct mount *mount = record;

	if (mount->needed && mount->kind == MOUNT_MASK && mount->is_folder)
		ADD_OPTION(context, "--remount-ro", mount->key.path);
}

static int write_options(const struct jail_spec *spec)
{
	auto_close int fd = checked(memfd_create("options", MFD_CLOEXEC));
	if (fd < 0)
		return fd;

	auto_fclose FILE *options = fopen(file_path_of(fd).text, "we");
	if (!options)
		return last_error();

	struct option_writer writer = { .options = options, .spec = spec };

	ADD_OPTION(&writer, "--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts",
		   "--unshare-cgroup", "--cap-drop", "ALL", "--die-with-parent", "--as-pid-1");
	if (spec->network != JAIL_NETWORK_HOST)
		ADD_OPTION(&writer, "--unshare-net");
	/* In a namespace of its own making, root could mount the kernel's filesystems anew. */
	if (geteuid() == 0)
		ADD_OPTION(&writer, "--disable-userns");
	path_map_each(&spec->layout.mounts, add_mount, &writer);
	/* Binding a view waits until its guard has scanned the workspace. */
	writer.at_views = true;
	path_map_each(&spec->layout.mounts, add_mount, &writer);
	path_map_each(&spec->layout.mounts, seal_mask, &writer);
	ADD_OPTION(&writer, "--remount-ro", "/", "--chdir", spec->folder, "--clearenv");
	return fflush(options) != 0 || ferror(options) ? last_error() : take_fd(&fd);
}

static const char **make_arguments(const char *program, char *const *command)
{
	const char *const head[] = {
		program, "--args", OPTIONS_FD_TEXT, "--", INIT_PROGRAM, INIT_FLAG,
	};
	size_t count = 0;

	while (command[count])
		count++;

	const char **arguments = calloc(COUNT_OF(head) + count + 1, sizeof(*arguments));
	if (arguments) {
		memcpy(arguments, head, sizeof(head));
		memcpy(arguments + COUNT_OF(head), command, count * sizeof(*command));
	}
	return arguments;
}

/* The caller may have threads, so this makes nothing but system calls. */
static void become_bubblewrap(const char *const *arguments, int fds[static PASSED_FDS],
			      int cgroup_fd)
{
	/* In a group of its own, Ctrl-C does not kill it, and the jail with it. */
	if (setpgid(0, 0) < 0 || (cgroup_fd >= 0 && write(cgroup_fd, "0", 1) < 0))
		return;

	for (int i = 0; i < PASSED_FDS; i++)
		fds[i] = fcntl(fds[i], F_DUPFD, PASSED_FDS);
	for (int i = 0; i < PASSED_FDS; i++) {
		if (dup2(fds[i], i) < 0)
			return;
	}
	closefrom(PASSED_FDS);
	execv(arguments[0], (char *const *)arguments);
}

static void enter_overlay(const struct jail_spec *spec, int complaints_fd)
{
	const int r = spec->overlay
			      ? workspace_overlay_enter(spec->overlay, spec->limits.memory_bytes)
			      : 0;

	if (r == 0)
		return;
	dprintf(complaints_fd,
		"no overlay on the workspace: %s; it takes Linux 5.11 with overlayfs\n",
		strerrordesc_np(-r));
	_exit(EXIT_FAILURE);
}

const char *bubblewrap_find(struct error *error)
{
	for (size_t i = 0; i < COUNT_OF(programs); i++) {
		if (access(programs[i], X_OK) == 0)
			return programs[i];
	}
	error_write(error, 0, "there is no %s; install the bubblewrap package", programs[0]);
	return NULL;
}

pid_t bubblewrap_spawn(const struct jail_spec *spec, const struct bubblewrap_links *links,
		       struct error *error)
{
	const char *program = bubblewrap_find(error);
	if (!program)
		return -ENOENT;

	auto_free const char **arguments = make_arguments(program, spec->command);
	auto_close const int options_fd = arguments ? write_options(spec) : -ENOMEM;
	if (options_fd < 0)
		return error_wrap(error, options_fd, "cannot start bubblewrap");

	const pid_t pid = checked(fork());
	if (pid < 0)
		return error_wrap(error, pid, "cannot start bubblewrap");
	if (pid > 0)
		return pid;

	int fds[PASSED_FDS] = {
		[STDIN_FILENO] = links->stdio[STDIN_FILENO],
		[STDOUT_FILENO] = links->stdio[STDOUT_FILENO],
		[STDERR_FILENO] = links->complaints_fd,
		[INIT_CHANNEL_FD] = links->channel,
		[INIT_STDERR_FD] = links->stdio[STDERR_FILENO],
		[OPTIONS_FD] = options_fd,
	};

	enter_overlay(spec, links->complaints_fd);
	become_bubblewrap(arguments, fds, links->cgroup_fd);
	dprintf(links->complaints_fd, "cannot start %s: %s\n", program, strerrordesc_np(errno));
	_exit(EXIT_FAILURE);
}

int bubblewrap_explain(int complaints_fd, struct error *error)
{
	auto_free char *complaint = NULL;

	lseek(complaints_fd, 0, SEEK_SET);
	if (file_read_all(complaints_fd, MAX_COMPLAINT_BYTES, &complaint) <= 0)
		return error_set(error, -ECHILD, "the jail was killed while it was being set up");
	return bubblewrap_word_complaint(complaint, error);
}

int bubblewrap_word_complaint(char *complaint, struct error *error)
{
	*strchrnul(complaint, '\n') = '\0';
	const bool unprivileged = strstr(complaint, "namespace") || strstr(complaint, "uid map");

	return error_set(error, -ECHILD, "cannot set up the jail: %s%s",
			 text_after(complaint, "wardfs: ") ?: complaint,
			 unprivileged ? "; this system must let bubblewrap make user namespaces "
					"(see wardfs doctor)"
				      : "");
}
