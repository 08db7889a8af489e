/* Aborting a view's FUSE connection, and the process that does so when the guard is killed. */
#include "fuse/lifeline.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "shared/base/channel.h"
#include "shared/base/error.h"
#include "shared/base/scope.h"
#include "shared/fs/file.h"

#define CONNECTIONS "/sys/fs/fuse/connections"

/* Containers seldom mount the control filesystem, but root can have it without a mountpoint. */
static int mount_connections(void)
{
	auto_close const int context = checked((int)syscall(SYS_fsopen, "fusectl", FSOPEN_CLOEXEC));

	if (context < 0)
		return context;
	if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return last_error();
	return checked((int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0));
}

static int open_in(int connections, int number)
{
	char path[32];

	snprintf(path, sizeof(path), "%d/abort", number);
	return connections < 0 ? connections : file_open_beneath(connections, path, O_WRONLY);
}

int fusectl_connection_of(int folder_fd, const char *view)
{
	struct statx status;

	if (statx(folder_fd, view, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) < 0)
		return last_error();
	return (int)status.stx_dev_minor;
}

int fusectl_open_abort(int number)
{
	auto_close const int usual = checked(open(CONNECTIONS, O_PATH | O_DIRECTORY | O_CLOEXEC));
	const int abort_fd = open_in(usual, number);
	if (abort_fd != -ENOENT)
		return abort_fd;

	auto_close const int own = mount_connections();
	return open_in(own, number);
}

int fusectl_abort(int abort_fd)
{
	return file_write_all(abort_fd, "1", 1);
}

static pthread_mutex_t *new_robust_mutex(void)
{
	pthread_mutexattr_t attributes;
	pthread_mutex_t *alive = mmap(NULL, sizeof(pthread_mutex_t), PROT_READ | PROT_WRITE,
				      MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (alive == MAP_FAILED)
		return NULL;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(alive, &attributes);
	return alive;
}

/* The abort file is opened here, since that can take the kernel milliseconds. */
static int abort_at_death(int channel, pthread_mutex_t *alive)
{
	int number;

	const int r = channel_receive(channel, &number, sizeof(number), NULL);
	if (r < 0)
		return r;

	auto_close const int abort_fd = fusectl_open_abort(number);

	/* If the guard's descriptors are closed already, the number may be another view's. */
	if (abort_fd < 0 || poll(&(struct pollfd){ .fd = channel }, 1, 0) != 0)
		return MIN(abort_fd, 0);
	return pthread_mutex_lock(alive) == EOWNERDEAD ? fusectl_abort(abort_fd) : 0;
}

/* Under another name and in another session, it escapes most of what is aimed at the guard. */
static int stand_by(int channel, pthread_mutex_t *alive)
{
	sigset_t signals;

	sigfillset(&signals);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	prctl(PR_SET_NAME, "lifeline");
	setsid();
	if (chdir("/") < 0 || dup2(channel, STDIN_FILENO) < 0)
		return EXIT_FAILURE;
	closefrom(STDIN_FILENO + 1);

	return abort_at_death(STDIN_FILENO, alive) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int lifeline_start(struct lifeline *ret_lifeline)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return last_error();

	auto_close int ours = ends[0];
	auto_close const int theirs = ends[1];
	pthread_mutex_t *alive = new_robust_mutex();
	if (!alive)
		return last_error();

	const pid_t process = checked(fork());
	if (process == 0)
		_exit(stand_by(theirs, alive));
	if (process < 0) {
		munmap(alive, sizeof(pthread_mutex_t));
		return process;
	}

	pthread_mutex_lock(alive);
	*ret_lifeline = (struct lifeline){ process, take_fd(&ours), alive };
	return 0;
}

int lifeline_arm(const struct lifeline *lifeline, int number)
{
	return channel_send(lifeline->channel, &number, sizeof(number), -EBADF);
}

void lifeline_dismiss(struct lifeline *lifeline)
{
	if (!lifeline->alive)
		return;

	close(lifeline->channel);
	pthread_mutex_unlock(lifeline->alive);
	munmap(take_ptr(&lifeline->alive), sizeof(pthread_mutex_t));
}

void lifeline_release(struct lifeline *lifeline)
{
	lifeline_dismiss(lifeline);
	if (lifeline->process)
		TEMP_FAILURE_RETRY(waitpid(lifeline->process, NULL, 0));
}
