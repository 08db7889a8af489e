/* The guard's process: its FUSE session, its sockets and its threads, from start to end. */
#include "fuse/serve.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/signalfd.h>

#include "control/client.h"
#include "fuse/control/listener.h"
#include "fuse/core/event_replayer.h"
#include "fuse/core/guard.h"
#include "fuse/core/loop.h"
#include "fuse/index/indexer.h"
#include "fuse/lifeline.h"
#include "fuse/mountpoint.h"
#include "fuse/ops/ops.h"
#include "journal/recover.h"
#include "policy/outward_links.h"
#include "shared/fs/path.h"
#include "shared/state/mounts.h"
#include "shared/state/state.h"

static struct fuse_session *new_session(struct guard *guard, const char *control_socket)
{
	char source[PATH_MAX + sizeof("fsname=")];
	auto_free char *options = NULL;

	snprintf(source, sizeof(source), "fsname=%s", control_socket);
	if (fuse_opt_add_opt(&options, "nosuid,nodev,noatime,subtype=" VIEW_SUBTYPE) < 0 ||
	    fuse_opt_add_opt_escaped(&options, source) < 0)
		return NULL;

	const char *arguments[] = { "wardfs", "-o", options };
	struct fuse_args parsed = FUSE_ARGS_INIT(COUNT_OF(arguments), (char **)arguments);
	struct fuse_session *session =
		fuse_session_new(&parsed, &ops_table, sizeof(ops_table), guard);

	fuse_opt_free_args(&parsed);
	return session;
}

/* libfuse and its helper complain on stderr, which goes to a file during a capture. */
struct stderr_capture {
	int file;
	int standard_error;
};

static struct stderr_capture capture_stderr(void)
{
	const struct stderr_capture capture = { memfd_create("complaints", MFD_CLOEXEC),
						fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0) };

	if (capture.standard_error >= 0)
		dup2(capture.file, STDERR_FILENO);
	return capture;
}

static void restore_stderr(const struct stderr_capture *capture)
{
	dup2(capture->standard_error, STDERR_FILENO);
	close_scoped(&capture->standard_error);
	close_scoped(&capture->file);
}

/* Sets guard->session, also on failure. */
static int session_mount(struct guard *guard, const char *mountpoint, const char *control_socket,
			 struct error *error)
{
	scoped(restore_stderr) const struct stderr_capture capture = capture_stderr();
	char complaint[512] = "";

	guard->session = new_session(guard, control_socket);
	if (guard->session && fuse_session_mount(guard->session, mountpoint) == 0) {
		const int r = fuse_session_custom_io(guard->session, &ops_io,
						     fuse_session_fd(guard->session));
		return r < 0 ? error_wrap(error, r, "cannot start the guard") : 0;
	}

	const ssize_t length = pread(capture.file, complaint, sizeof(complaint) - 1, 0);
	return error_set(
		error, -EPERM,
		"cannot mount with FUSE at %s (%.*s); it takes the fuse3 package and a mountpoint "
		"of your own, or in a container CAP_SYS_ADMIN",
		mountpoint, length > 0 ? (int)strcspn(complaint, "\n") : 0, complaint);
}

/*
 * Takes the mount out of the tree, and returns a descriptor of its root. The mount then lasts
 * exactly as long as that is open somewhere, so no crash can leave it behind.
 */
static int session_make_private(struct guard *guard, const char *mountpoint, struct error *error)
{
	/* O_PATH asks the guard nothing, which is as well, since it is not serving yet. */
	auto_close int root = checked(open(mountpoint, O_PATH | O_CLOEXEC));
	auto_close int device = checked(fcntl(fuse_session_fd(guard->session), F_DUPFD_CLOEXEC, 0));
	char adopted[32];

	if (root < 0 || device < 0)
		return error_wrap(error, MIN(root, device), "cannot open the private view");

	/* libfuse closes its device when it unmounts, and takes a /dev/fd path as one to adopt. */
	fuse_session_unmount(guard->session);
	snprintf(adopted, sizeof(adopted), "/dev/fd/%d", device);
	if (fuse_session_mount(guard->session, adopted) != 0)
		return error_set(error, -EIO, "cannot keep the private view");

	take_fd(&device);
	return take_fd(&root);
}

static void session_close(struct guard *guard)
{
	if (!guard->session)
		return;

	/* The mount may have left its mountpoint already. */
	UNUSED scoped(restore_stderr) const struct stderr_capture capture = capture_stderr();
	fuse_session_unmount(guard->session);
	fuse_session_destroy(guard->session);
}

struct server {
	const struct view_plan *plan;
	const struct serve_hooks *hooks;
	char state_folder[PATH_MAX];
	char own_path[PATH_MAX]; /* the stem of its sockets; its mountpoint, if it has no other */
	struct view_access access;
	int signal_fd;
	int jailed_root_fd; /* for the replayer, since a jailed view leaves its mountpoint */
	struct lifeline *lifeline;
	struct guard guard;
	struct loop loop;
	struct watcher watcher;
	struct listener for_person;
	struct listener for_agent;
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

static int open_listener(struct listener *listener, const char *stem, const char *suffix,
			 char ret_path[static PATH_MAX], struct error *error)
{
	char temporary[PATH_MAX];

	snprintf(temporary, PATH_MAX, "%s.new", stem);
	snprintf(ret_path, PATH_MAX, "%s%s", stem, suffix);

	/* Named only once it listens, or another guard's sweep could take it for dead. */
	listener->fd = wire_listen(temporary);
	int r = MIN(listener->fd, 0);
	if (r == 0)
		r = checked(rename(temporary, ret_path));
	return r < 0 ? error_wrap(error, r, "cannot make the control socket %s", ret_path) : 0;
}

static int mount_in_state(struct server *server, const char *source, struct error *error)
{
	if (mkdir(server->own_path, 0700) < 0)
		return error_wrap(error, last_error(), "cannot make %s", server->own_path);
	return session_mount(&server->guard, server->own_path, source, error);
}

static int mount_privately(struct server *server, struct error *error)
{
	const int r = mount_in_state(server, server->access.control_socket, error);

	server->access.root_fd =
		r < 0 ? r : session_make_private(&server->guard, server->own_path, error);
	rmdir(server->own_path);
	return MIN(server->access.root_fd, 0);
}

static int mount_for_jail(struct server *server, struct error *error)
{
	struct view_access *access = &server->access;

	strcpy(access->mountpoint, server->own_path);
	snprintf(access->socket_in_jail, PATH_MAX, VIEW_SOCKETS_IN_JAIL "/%s",
		 path_name(access->control_socket));
	server->for_agent.for_agent = true;

	int r = open_listener(&server->for_agent, server->own_path, VIEW_AGENT_SUFFIX,
			      access->agent_socket, error);
	if (r < 0)
		return r;

	r = mount_in_state(server, access->socket_in_jail, error);
	if (r < 0)
		return r;

	server->jailed_root_fd = open(server->own_path, O_PATH | O_CLOEXEC);
	if (server->jailed_root_fd < 0)
		return error_wrap(error, last_error(), "cannot open the view");
	return 0;
}

static int mount_as_planned(struct server *server, struct error *error)
{
	switch (server->plan->kind) {
	case VIEW_PRIVATE:
		return mount_privately(server, error);
	case VIEW_STAGED:
		strcpy(server->access.mountpoint, server->own_path);
		return mount_in_state(server, server->access.control_socket, error);
	case VIEW_JAILED:
		return mount_for_jail(server, error);
	default:
		return session_mount(&server->guard, server->plan->mountpoint,
				     server->access.control_socket, error);
	}
}

static void arm_lifeline(const struct server *server)
{
	const char *mountpoint = server->plan->mountpoint ?: server->access.mountpoint;
	const int folder_fd = *mountpoint ? AT_FDCWD : server->access.root_fd;
	const int number = fusectl_connection_of(folder_fd, mountpoint);

	if (number >= 0)
		lifeline_arm(server->lifeline, number);
}

/* Requests wait in the kernel until the guard's threads run. */
static int mount_view(struct server *server, struct error *error)
{
	/* Its working directory must not keep any filesystem busy. */
	server->signal_fd = chdir("/") < 0 ? last_error() : catch_signals();
	if (server->signal_fd < 0)
		return error_wrap(error, server->signal_fd, "cannot start the guard");

	mountpoint_sweep(server->state_folder);
	snprintf(server->own_path, PATH_MAX, "%s/" STATE_VIEWS "/%08x", server->state_folder,
		 arc4random());

	int r = open_listener(&server->for_person, server->own_path, VIEW_SOCKET_SUFFIX,
			      server->access.control_socket, error);
	if (r == 0)
		r = mount_as_planned(server, error);
	if (r == 0)
		arm_lifeline(server);
	return r;
}

static void unmount_view(struct server *server)
{
	listener_stop(&server->for_agent);
	listener_stop(&server->for_person);
	lifeline_dismiss(server->lifeline);
	close_scoped(&server->jailed_root_fd);
	session_close(&server->guard);
	close_scoped(&server->access.root_fd);
	close_scoped(&server->signal_fd);
	rmdir(server->own_path);
	unlink(server->access.agent_socket);
}

/* A jail takes long to set up, so its view is handed over first, and scanned meanwhile. */
static int scan_and_mount(struct server *server, struct policy *policy, struct error *error)
{
	const struct view_plan *plan = server->plan;
	const struct surroundings surroundings = { plan->mountpoint, plan->companion,
						   plan->kind == VIEW_JAILED, plan->shown };

	if (!surroundings.jailed) {
		const int r = policy_start(policy, &surroundings, error);
		return r < 0 ? r : mount_view(server, error);
	}

	const int r = mount_view(server, error);
	if (r < 0)
		return r;

	server->hooks->mounted(&server->access);
	return policy_start(policy, &surroundings, error);
}

static void supervise(struct server *server, int stop_fd)
{
	struct pollfd sources[] = {
		{ .fd = server->signal_fd, .events = POLLIN },
		/* Whoever can stop it may still have questions after the mount has gone. */
		{ .fd = stop_fd < 0 ? server->loop.ended_fd : stop_fd, .events = POLLIN },
		{ .fd = server->for_person.fd, .events = POLLIN },
		{ .fd = server->for_agent.fd, .events = POLLIN },
	};

	while (TEMP_FAILURE_RETRY(poll(sources, COUNT_OF(sources), -1)) > 0 &&
	       !sources[0].revents && !sources[1].revents)
		listener_accept(sources[2].revents ? &server->for_person : &server->for_agent,
				&server->watcher);
}

/* Whoever notifies the kernel stops first, while its requests are still answered. */
static void stop_threads(struct server *server)
{
	listener_stop(&server->for_agent);
	listener_stop(&server->for_person);
	indexer_free(server->guard.indexer);
	watcher_stop(&server->watcher);
	event_thread_stop(&server->guard.event_thread);
	mappings_stop(&server->guard);
	pthread_rwlock_wrlock(&server->guard.notifying);
	loop_stop(&server->loop);
	pthread_rwlock_unlock(&server->guard.notifying);
}

static int start_threads(struct server *server)
{
	const char *mountpoint = server->plan->mountpoint;
	struct guard *guard = &server->guard;
	int r = 0;

	/* Nobody can watch a private view. */
	if (mountpoint || server->jailed_root_fd >= 0)
		r = event_replayer_start(guard, mountpoint, server->jailed_root_fd);
	if (r < 0)
		return r;

	r = loop_start(&server->loop, guard->session, &guard->parking);
	if (r < 0)
		return r;
	return watcher_start(&server->watcher, guard);
}

static int run_threads(struct server *server, struct error *error)
{
	const struct serve_hooks *hooks = server->hooks;

	int r = start_threads(server);
	if (r < 0)
		error_wrap(error, r, "cannot start the guard's threads");
	if (r == 0 && (r = hooks->ready(&server->access, hooks->context)) < 0)
		error_wrap(error, r, "cannot hand over the view");
	if (r == 0) {
		close(take_fd(&server->access.root_fd));
		supervise(server, hooks->stop_fd);
	}
	stop_threads(server);
	return r;
}

static int serve(struct server *server, struct policy *policy, struct error *error)
{
	const struct config *config = server->plan->config;
	const struct audit_run audit = { .state_folder = server->state_folder,
					 .workspace = config->workspace_root,
					 .agent = config->agent,
					 .command = server->plan->command,
					 .config = config };
	struct error later;

	int r = scan_and_mount(server, policy, error);
	if (r < 0 || (server->hooks->is_wanted && !server->hooks->is_wanted())) {
		unmount_view(server);
		return r;
	}

	r = guard_init(&server->guard, policy, &audit, error);
	if (r == 0)
		r = run_threads(server, error);
	unmount_view(server);
	outward_check_targets(policy);

	const int released = guard_release(&server->guard, r < 0 ? &later : error);
	if (r < 0)
		return r;
	return released;
}

int serve_view(const struct view_plan *plan, const struct serve_hooks *hooks, struct error *error)
{
	const struct config *config = plan->config;
	auto_free struct server *server = calloc(1, sizeof(*server));
	auto_policy struct policy *policy = NULL;
	scoped(lifeline_release) struct lifeline lifeline = { 0 };

	int r = server ? lifeline_start(&lifeline) : -ENOMEM;
	if (r < 0)
		return error_wrap(error, r, "cannot start the guard");

	server->plan = plan;
	server->hooks = hooks;
	server->lifeline = &lifeline;
	server->signal_fd = server->jailed_root_fd = server->access.root_fd = -EBADF;
	server->for_person.fd = server->for_agent.fd = -EBADF;

	r = policy_new(config, &policy, error);
	if (r == 0)
		r = state_create(config, server->state_folder, error);
	if (r == 0)
		r = journal_recover(server->state_folder, config, control_mark_checkpoint, error);
	if (r == 0)
		r = serve(server, policy, error);
	unlink(server->access.control_socket);
	return r;
}
