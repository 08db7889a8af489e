/* Forking a guard, and the reports that it sends back to its command. */
#include "fuse/view.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "shared/base/channel.h"
#include "shared/base/scope.h"
#include "shared/fs/path.h"
#include "shared/state/state.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define GUARD_LOG "guard.log"
#define CHANNEL_FD 3

/* Sent when a jailed view is mounted, when a view is ready, and when it has ended. */
struct guard_report {
	bool is_last;
	int result;
	struct error error;
	struct view_access access;
};

static int redirect(int fd, const char *path, int flags)
{
	auto_close const int file = checked(open(path, flags | O_CLOEXEC, 0600));

	return file < 0 ? file : MIN(checked(dup2(file, fd)), 0);
}

static int report_ready(const struct view_access *access, void *context)
{
	const struct view_plan *plan = context;
	const struct guard_report report = { .access = *access };
	char log[PATH_MAX];

	/* A mount outlives its command, whose stderr someone may be reading to the end. */
	state_of_socket(access->control_socket, log);
	if (plan->mountpoint) {
		int r = path_push(log, GUARD_LOG);
		if (r >= 0)
			r = redirect(STDERR_FILENO, log, O_WRONLY | O_CREAT | O_APPEND);
		if (r < 0)
			return r;
	}

	return channel_send(CHANNEL_FD, &report, sizeof(report), access->root_fd);
}

/* If this fails the command is gone, and await_opening says so. */
static void report_mounted(const struct view_access *access)
{
	const struct guard_report report = { .access = *access };

	channel_send(CHANNEL_FD, &report, sizeof(report), -EBADF);
}

static bool await_opening(void)
{
	char go;

	return channel_receive(CHANNEL_FD, &go, sizeof(go), NULL) == 0;
}

/* In a session of its own, the guard outlasts whatever kills its command, and can still commit. */
static int become_guard(const struct view_plan *plan, int channel)
{
	const struct serve_hooks hooks = {
		.mounted = report_mounted,
		.is_wanted = plan->kind == VIEW_JAILED ? await_opening : NULL,
		.ready = report_ready,
		.context = (void *)plan,
		.stop_fd = plan->mountpoint ? -EBADF : CHANNEL_FD,
	};
	struct guard_report report = { .is_last = true };

	setsid();
	if (redirect(STDIN_FILENO, "/dev/null", O_RDONLY) < 0 ||
	    redirect(STDOUT_FILENO, "/dev/null", O_WRONLY) < 0 || dup2(channel, CHANNEL_FD) < 0 ||
	    fcntl(CHANNEL_FD, F_SETFD, FD_CLOEXEC) < 0)
		return EXIT_FAILURE;
	closefrom(CHANNEL_FD + 1);

	if (hooks.is_wanted || await_opening())
		report.result = serve_view(plan, &hooks, &report.error);
	if (channel_send(CHANNEL_FD, &report, sizeof(report), -EBADF) < 0 && report.result < 0)
		log_line("%s", report.error.message);
	return report.result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int view_spawn(const struct view_plan *plan, struct view *ret_view, struct error *error)
{
	int ends[2];

	const int r = mountpoint_check_fuse(error);
	if (r < 0)
		return r;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_wrap(error, last_error(), "cannot start the guard");

	auto_close int ours = ends[0];
	auto_close const int theirs = ends[1];
	fflush(NULL);
	const pid_t guard = checked(fork());
	if (guard < 0)
		return error_wrap(error, guard, "cannot start the guard");
	if (guard == 0)
		exit(become_guard(plan, theirs));

	*ret_view = (struct view){ .guard = guard, .channel = take_fd(&ours) };
	return 0;
}

static int receive_report(struct view *view, struct guard_report *report, int *ret_fd,
			  struct error *error)
{
	const int r = channel_receive(view->channel, report, sizeof(*report), ret_fd);

	view->ended = r < 0 || report->is_last;
	if (r < 0)
		return error_set(error, -ECONNRESET, "the guard has died; start wardfs again");
	if (report->result < 0)
		*error = report->error;
	return report->result;
}

int view_open(struct view *view, struct view_access *ret_access, struct error *error)
{
	struct guard_report report;

	/* If this fails the guard is gone, which the missing report will say. */
	channel_send(view->channel, "", 1, -EBADF);

	auto_close int root_fd = -EBADF;
	const int r = receive_report(view, &report, &root_fd, error);
	if (r < 0)
		return r;

	*ret_access = report.access;
	ret_access->root_fd = take_fd(&root_fd);
	text_copy(view->mountpoint, PATH_MAX, ret_access->mountpoint);
	return 0;
}

int view_withdraw(struct view *view, struct error *error)
{
	struct guard_report report;

	const int r = receive_report(view, &report, NULL, error);
	if (r < 0)
		return r;
	return mountpoint_detach(view->mountpoint, true, error);
}

int view_close(struct view *view, struct error *error)
{
	struct guard_report report;
	int r = 0;

	shutdown(view->channel, SHUT_WR);
	while (!view->ended)
		r = receive_report(view, &report, NULL, error);

	close(take_fd(&view->channel));
	TEMP_FAILURE_RETRY(waitpid(view->guard, NULL, 0));
	return r;
}
