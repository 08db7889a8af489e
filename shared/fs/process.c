#include "shared/fs/process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "shared/base/clock.h"
#include "shared/base/error.h"
#include "shared/base/scope.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"

/* A status lists the process's groups: up to 65,536, of 11 bytes each. */
#define MAX_STATUS_BYTES MIB

int process_open(pid_t pid)
{
	return checked((int)syscall(SYS_pidfd_open, pid, 0));
}

int process_await(int pidfd, int64_t timeout_ns)
{
	struct pollfd end = { .fd = pidfd, .events = POLLIN };
	const struct timespec timeout = timespec_from_ns(timeout_ns);
	const int ready = checked((int)TEMP_FAILURE_RETRY(ppoll(&end, 1, &timeout, NULL)));

	return ready == 0 ? -ETIMEDOUT : MIN(ready, 0);
}

static pid_t spawn(const struct capture *capture, int output_fd)
{
	const int other = capture->stream == STDOUT_FILENO ? STDERR_FILENO : STDOUT_FILENO;
	posix_spawn_file_actions_t actions;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	int failure = posix_spawn_file_actions_adddup2(&actions, output_fd, capture->stream);
	if (!failure)
		failure =
			posix_spawn_file_actions_addopen(&actions, other, "/dev/null", O_WRONLY, 0);
	if (!failure && capture->input_fd)
		failure =
			posix_spawn_file_actions_adddup2(&actions, capture->input_fd, STDIN_FILENO);
	else if (!failure)
		failure = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null",
							   O_RDONLY, 0);
	if (!failure && capture->folder_fd >= 0)
		failure = posix_spawn_file_actions_addfchdir_np(&actions, capture->folder_fd);
	if (!failure)
		failure = posix_spawn(&pid, capture->program, &actions, NULL,
				      (char *const *)capture->arguments,
				      (char *const *)capture->environment);
	posix_spawn_file_actions_destroy(&actions);
	return failure ? -failure : pid;
}

struct capturing process_capture_start(const struct capture *capture)
{
	/* A file takes any amount without a reader, so there is only the end to wait for. */
	const int output_fd = checked(memfd_create("output", MFD_CLOEXEC));

	return (struct capturing){ output_fd < 0 ? output_fd : spawn(capture, output_fd), output_fd,
				   capture->timeout_ns, capture->max_bytes };
}

ssize_t process_capture_finish(const struct capturing *capturing, char **ret_output,
			       int *ret_status)
{
	auto_close const int output_fd = capturing->output_fd;
	const pid_t pid = capturing->pid;
	if (pid < 0)
		return pid;

	auto_close const int pidfd = process_open(pid);
	const int r = pidfd < 0 ? pidfd : process_await(pidfd, capturing->timeout_ns);
	if (r < 0)
		kill(pid, SIGKILL);
	if (TEMP_FAILURE_RETRY(waitpid(pid, ret_status, 0)) < 0)
		return last_error();
	if (r < 0)
		return r;

	lseek(output_fd, 0, SEEK_SET);
	return file_read_all(output_fd, capturing->max_bytes, ret_output);
}

ssize_t process_capture(const struct capture *capture, char **ret_output, int *ret_status)
{
	const struct capturing capturing = process_capture_start(capture);

	return process_capture_finish(&capturing, ret_output, ret_status);
}

static bool lies_in(const char *path, const char *folder)
{
	return folder && path_below(path, folder);
}

int process_find_program(const char *name, const char *untrusted, char ret_path[static PATH_MAX])
{
	auto_free char *folders = strdup(getenv("PATH") ?: "/usr/bin:/bin");
	char real[PATH_MAX];

	if (!folders)
		return -ENOMEM;
	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		if (*folder != '/' || lies_in(folder, untrusted) ||
		    path_join(ret_path, folder, name) < 0)
			continue;
		if (access(ret_path, X_OK) == 0 && realpath(ret_path, real) &&
		    !lies_in(real, untrusted))
			return 0;
	}
	return -ENOENT;
}

int process_read_status(pid_t pid, char **ret_text)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	auto_close const int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -ESRCH;

	const ssize_t length = file_read_all(fd, MAX_STATUS_BYTES, ret_text);
	return length < 0 ? (int)length : 0;
}

bool process_is_zombie(pid_t pid)
{
	auto_free char *status = NULL;

	return process_read_status(pid, &status) == 0 && strstr(status, "\nState:\tZ");
}
