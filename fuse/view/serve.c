#include "fuse/view/serve.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "fuse/core/loop.h"
#include "fuse/view/control.h"
#include "fuse/view/mountpoint.h"
#include "fuse/view/session.h"
#include "shared/base/path.h"
#include "shared/state/state.h"

struct server {
	const struct view_plan *plan;
	char state_folder[PATH_MAX];
	char own_path[PATH_MAX]; /* a private view's mountpoint, and the stem of the socket's name
				  */
	struct view_access access;
	int signal_fd;
	struct guard guard;
	struct loop loop;
	struct watcher watcher;
	struct control control;
};

/* Before any thread starts, so that all inherit the mask. */
static int catch_signals(void)
{
	sigset_t signals;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return checked(signalfd(-1, &signals, SFD_CLOEXEC));
}

static int open_control(struct server *server, struct error *error)
{
	char *socket_path = server->access.control_socket;
	char unborn[PATH_MAX];

	mountpoint_sweep(server->state_folder);
	snprintf(server->own_path, PATH_MAX, "%s/" STATE_VIEWS "/%08x", server->state_folder,
		 arc4random());
	snprintf(unborn, PATH_MAX, "%s.new", server->own_path);
	snprintf(socket_path, PATH_MAX, "%s" VIEW_SOCKET_SUFFIX, server->own_path);

	/* Named only once it listens, or another guard's sweep could take it for dead. */
	server->control.listen_fd = wire_listen(unborn);
	const int r = MIN(server->control.listen_fd, 0) ?: checked(rename(unborn, socket_path));
	return r < 0 ? error_wrap(error, r, "cannot make the control socket %s", socket_path) : 0;
}

static int mount_privately(struct server *server, struct error *error)
{
	const char *mountpoint = server->own_path;

	if (mkdir(mountpoint, 0700) < 0)
		return error_wrap(error, last_error(), "cannot make %s", mountpoint);

	const int r =
		session_mount(&server->guard, mountpoint, server->access.control_socket, error)
			?: session_make_private(&server->guard, mountpoint, error);
	rmdir(mountpoint);
	server->access.root_fd = r;
	return MIN(r, 0);
}

static int start(struct server *server, struct error *error)
{
	struct guard *guard = &server->guard;
	const char *mountpoint = server->plan->mountpoint;

	int r = open_control(server, error)
			?: mountpoint
			   ? session_mount(guard, mountpoint, server->access.control_socket, error)
			   : mount_privately(server, error);
	if (r < 0)
		return r;

	r = loop_start(&server->loop, guard->session, &guard->parking)
		    ?: watcher_start(&server->watcher, guard);
	return r < 0 ? error_wrap(error, r, "cannot start the guard's threads") : 0;
}

static void supervise(struct server *server, int stop_fd)
{
	struct pollfd sources[] = {
		{ .fd = server->control.listen_fd, .events = POLLIN },
		{ .fd = server->signal_fd, .events = POLLIN },
		{ .fd = server->loop.ended_fd, .events = POLLIN },
		{ .fd = stop_fd, .events = POLLIN },
	};

	while (TEMP_FAILURE_RETRY(poll(sources, COUNT_OF(sources), -1)) == 1 && sources[0].revents)
		control_accept(&server->control, &server->watcher);
}

/* Whoever notifies the kernel stops first, while its requests are still answered. */
static void stop(struct server *server)
{
	control_stop(&server->control);
	watcher_stop(&server->watcher);
	loop_stop(&server->loop);
	session_close(&server->guard);
	close_scoped(&server->access.root_fd);
	close_scoped(&server->control.listen_fd);
}

static int run(struct server *server, const struct serve_hooks *hooks, struct error *error)
{
	int r = start(server, error);

	if (r == 0 && (r = hooks->ready(&server->access, hooks->context)) < 0)
		error_wrap(error, r, "cannot hand over the view");
	if (r == 0) {
		close(take_fd(&server->access.root_fd));
		supervise(server, hooks->stop_fd);
	}
	stop(server);
	return r;
}

int serve_view(const struct view_plan *plan, const struct serve_hooks *hooks, struct error *error)
{
	const struct config *config = plan->config;
	auto_free struct server *server = calloc(1, sizeof(*server));
	auto_policy struct policy *policy = NULL;
	struct error later;

	if (!server)
		return error_wrap(error, -ENOMEM, "cannot start the guard");

	int r = policy_new(config, &policy, error) ?: state_create(config, server->state_folder, error)
		?: policy_start(policy, plan->mountpoint, error);
	if (r < 0)
		return r;

	/* Its working directory must not keep any filesystem busy. */
	auto_close const int signal_fd = checked(chdir("/")) ?: catch_signals();
	if (signal_fd < 0)
		return error_wrap(error, signal_fd, "cannot start the guard");

	server->plan = plan;
	server->signal_fd = signal_fd;
	server->access.root_fd = server->control.listen_fd = -EBADF;

	const struct audit_run audit = { server->state_folder, config->workspace_root,
					 config->agent, plan->command };
	r = guard_init(&server->guard, policy, &audit, error) ?: run(server, hooks, error);

	const int released = guard_release(&server->guard, r < 0 ? &later : error);
	unlink(server->access.control_socket);
	return r ?: released;
}
