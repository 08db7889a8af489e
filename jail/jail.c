/* The caller's side of a jail: setting it up, giving orders to its init, and waiting for it. */
#include "jail/jail.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "jail/bubblewrap.h"
#include "jail/internal.h"
#include "jail/node_preload.h"
#include "jail/tree/cow_layers.h"
#include "jail/tree/layout.h"
#include "shared/base/channel.h"
#include "shared/base/scope.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define BUBBLEWRAP_NAME "bwrap"

void jail_spec_init(struct jail_spec *spec)
{
	*spec = (struct jail_spec){ .folder = "/",
				    .stdio = { STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO } };
	layout_add_system(&spec->layout);
}

void jail_spec_release(struct jail_spec *spec)
{
	layout_release(&spec->layout);
	environment_release(&spec->environment);
}

/* Paths that start from an open folder would lead anywhere on the host. */
static bool has_folder_for_stream(const struct jail_spec *spec)
{
	struct stat status;

	for (size_t i = 0; i < COUNT_OF(spec->stdio); i++) {
		if (fstat(spec->stdio[i], &status) == 0 && S_ISDIR(status.st_mode))
			return true;
	}
	return false;
}

static int complete_spec(struct jail_spec *spec, struct error *error)
{
	struct proxy_variable variables[PROXY_VARIABLE_COUNT];
	char self[PATH_MAX];

	const int r = jail_check_nesting(error);
	if (r < 0)
		return r;
	if (has_folder_for_stream(spec))
		return error_set(error, -EISDIR,
				 "a standard stream is a folder, which would lead out of the jail; "
				 "redirect from a file or a pipe");
	if (!realpath("/proc/self/exe", self))
		return error_wrap(error, last_error(), "cannot find wardfs's own program");
	layout_put(&spec->layout, MOUNT_READ, self, INIT_PROGRAM);
	if (geteuid() == 0)
		layout_put(&spec->layout, MOUNT_READ, self, INIT_FOLDER "/" BUBBLEWRAP_NAME);

	environment_prepend_path(&spec->environment, INIT_FOLDER);
	environment_set(&spec->environment, "PWD", spec->folder);
	if (spec->network == JAIL_NETWORK_PROXY) {
		proxy_variables(spec->proxy.allowlist, variables);
		for (size_t i = 0; i < COUNT_OF(variables); i++)
			environment_set(&spec->environment, variables[i].name, variables[i].value);
		if (spec->steers_node)
			node_preload_enable(&spec->environment, spec->command);
	}
	if (spec->environment.failure)
		return error_wrap(error, spec->environment.failure, "cannot set the variables");
	return layout_settle(&spec->layout, error);
}

/* The variables travel apart, since LD_PRELOAD and its like must not act on the init. */
static int send_setup(int channel, const struct init_setup *setup,
		      const struct environment *environment)
{
	auto_close const int fd = checked(memfd_create("environment", MFD_CLOEXEC));
	if (fd < 0)
		return fd;

	const int r = file_write_all(fd, environment->entries, environment->size);
	if (r < 0)
		return r;
	return channel_send(channel, setup, sizeof(*setup), fd);
}

static int spawn_jail(struct jail *jail, const struct jail_spec *spec, int complaints_fd,
		      struct error *error)
{
	struct init_setup setup = { .listens = spec->network == JAIL_NETWORK_PROXY,
				    .has_overlays = cow_layers_are_wanted(&spec->layout),
				    .steers_node = spec->steers_node,
				    .shares_terminal = spec->shares_terminal,
				    .is_alone = spec->is_alone };
	int ends[2];

	/* The init, and the watcher of a terminal's signals. */
	const int own_processes = spec->shares_terminal ? 2 : 1;

	int r = limits_divide(&spec->limits, own_processes, &jail->cgroup, &setup.limits, error);
	if (r < 0)
		return r;
	limits_describe(&spec->limits, &setup.limits, jail->limits_text, sizeof(jail->limits_text));

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_wrap(error, last_error(), "cannot start the jail");
	jail->channel = ends[0];

	auto_close const int theirs = ends[1];
	const struct bubblewrap_links links = { jail->streams.inner, theirs, complaints_fd,
						jail->cgroup.entry_fd };

	r = streams_open(&jail->streams, spec->stdio);
	if (r == 0)
		r = send_setup(jail->channel, &setup, &spec->environment);
	if (r < 0)
		return error_wrap(error, r, "cannot start the jail");

	r = bubblewrap_spawn(spec, &links, error);
	jail->bubblewrap = MAX(r, 0);
	return MIN(r, 0);
}

int jail_open(struct jail_spec *spec, struct jail **ret_jail, struct error *error)
{
	auto_jail struct jail *jail = calloc(1, sizeof(*jail));
	struct init_report ready;
	int listener;

	if (!jail)
		return error_wrap(error, -ENOMEM, "cannot start the jail");
	jail->channel = jail->cgroup.entry_fd = -EBADF;
	jail->outcome.status = W_EXITCODE(0, SIGKILL); /* unless the init lives to say otherwise */

	auto_close const int complaints_fd = checked(memfd_create("complaints", MFD_CLOEXEC));
	if (complaints_fd < 0)
		return error_wrap(error, complaints_fd, "cannot start the jail");

	int r = complete_spec(spec, error);
	if (r < 0)
		return r;

	r = spawn_jail(jail, spec, complaints_fd, error);
	if (r < 0)
		return r;
	if (cow_layers_are_wanted(&spec->layout)) {
		auto_close int namespace = -EBADF;

		if (channel_receive(jail->channel, &ready, sizeof(ready), &namespace) < 0)
			return bubblewrap_explain(complaints_fd, error);
		r = cow_layers_mount(&spec->layout, namespace);
		if (r < 0)
			return error_wrap(error, r, "cannot set up the jail's caches");
	}
	if (channel_receive(jail->channel, &ready, sizeof(ready), &listener) < 0)
		return bubblewrap_explain(complaints_fd, error);
	if (spec->network == JAIL_NETWORK_PROXY &&
	    (r = proxy_start(listener, &spec->proxy, &jail->proxy, error)) < 0)
		return r;

	*ret_jail = take_ptr(&jail);
	return 0;
}

int jail_order(struct jail *jail, enum order_kind kind, int signal)
{
	return channel_send(jail->channel, &(struct init_order){ kind, signal },
			    sizeof(struct init_order), -EBADF);
}

int jail_begin(struct jail *jail)
{
	return jail_order(jail, ORDER_BEGIN, 0);
}

int jail_signal(struct jail *jail, int signal)
{
	return jail_order(jail, ORDER_SIGNAL, signal);
}

int jail_terminate(struct jail *jail)
{
	return jail_order(jail, ORDER_TERMINATE, 0);
}

int jail_hangup_fd(const struct jail *jail)
{
	return jail->channel;
}

int jail_socket(const struct jail *jail, int family)
{
	return proxy_socket_inside(jail->proxy, family);
}

bool jail_next_report(struct jail *jail, struct init_report *ret_report)
{
	if (channel_receive(jail->channel, ret_report, sizeof(*ret_report), NULL) < 0)
		return false;
	if (ret_report->kind == REPORT_TIMED_OUT)
		jail->outcome.timed_out = true;
	if (ret_report->kind == REPORT_ENDED)
		jail->outcome.status = ret_report->value;
	return ret_report->kind != REPORT_ENDED;
}

/* The init ends when its channel closes, and bubblewrap once the jail is empty. */
static void wait_for_teardown(struct jail *jail)
{
	shutdown(jail->channel, SHUT_RDWR);
	if (jail->bubblewrap)
		TEMP_FAILURE_RETRY(waitpid(jail->bubblewrap, NULL, 0));
	jail->bubblewrap = 0;

	/* A failure to pass on a stream fails the command, as it would have without a jail. */
	if (!streams_close(&jail->streams) && jail->outcome.status == 0)
		jail->outcome.status = W_EXITCODE(EXIT_FAILURE, 0);
}

void jail_wait(struct jail *jail, struct jail_outcome *ret_outcome)
{
	struct init_report report;

	while (jail_next_report(jail, &report))
		continue;
	wait_for_teardown(jail);
	*ret_outcome = jail->outcome;
}

const char *jail_describe_limits(const struct jail *jail)
{
	return jail->limits_text;
}

void jail_close(struct jail *jail)
{
	wait_for_teardown(jail);
	proxy_stop_scoped(&jail->proxy);
	cgroup_remove(&jail->cgroup);
	close_scoped(&jail->channel);
	free(jail);
}

void jail_fill_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDWR);
	}
}

bool jail_encloses_us(void)
{
	return mounts_is_mountpoint(INIT_PROGRAM) > 0;
}

/*
 * A jail within root's would need user namespaces and, to map root into one, CAP_SETFCAP and a
 * writable /proc. Each of those would let a jailed root change the host's settings.
 */
int jail_check_nesting(struct error *error)
{
	if (geteuid() != 0 || !jail_encloses_us())
		return 0;
	return error_set(error, -EOPNOTSUPP,
			 "a jail that root started cannot hold another; start wardfs as an "
			 "ordinary user");
}

/*
 * In root's jail the real bubblewrap fails with ENOSPC, and blames the kernel's limits. Agents show
 * that complaint just when their sandbox is wanted, so that is where the remedy belongs.
 */
void jail_refuse_if_bubblewrap(char *const *argv)
{
	struct error error;

	if (!argv[0] || !text_equal(path_name(argv[0]), BUBBLEWRAP_NAME) ||
	    jail_check_nesting(&error) == 0)
		return;

	/* Codex reads the help, and unless it is the real one turns to a bubblewrap of its own. */
	const char *own_folder = strstr(getenv("PATH") ?: "", INIT_FOLDER ":");
	if (own_folder && argv[1] && text_equal(argv[1], "--help")) {
		setenv("PATH", own_folder + strlen(INIT_FOLDER ":"), true);
		execvp(BUBBLEWRAP_NAME, argv);
	}

	/* Codex takes the word "sandbox" for a denial, and does not show such output. */
	log_line("%s, or turn off the agent's own isolation of commands", error.message);
	exit(EXIT_FAILURE);
}

/* Running a jail to its end, for what it prints. */

#define CANCELLATION_POLL_MS 50
#define CHUNK_BYTES (4 * KIB)

struct capture_pipe {
	int ours;
	int theirs;
};

static struct capture_pipe capture_pipe_open(void)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return (struct capture_pipe){ last_error(), -EBADF };
	return (struct capture_pipe){ ends[0], ends[1] };
}

static void capture_pipe_close(const struct capture_pipe *stream)
{
	close_scoped(&stream->ours);
	close_scoped(&stream->theirs);
}

/* Returns how much it read, which is 0 at the end. */
static int read_output(int fd, struct jail_capture *capture, size_t max_bytes)
{
	const int got = checked(
		(int)read(fd, capture->output + capture->length, max_bytes + 1 - capture->length));

	capture->length += (size_t)MAX(got, 0);
	return capture->length > max_bytes ? -EFBIG : got;
}

static int read_complaints(int fd, struct jail_capture *capture)
{
	const size_t room = sizeof(capture->complaints) - CHUNK_BYTES - 1;
	char *text = capture->complaints;
	size_t length = strlen(text);

	if (length > room) {
		memmove(text, text + length - room, room);
		length = room;
	}

	const int got = checked((int)read(fd, text + length, CHUNK_BYTES));
	const size_t end = length + (size_t)MAX(got, 0);

	for (size_t i = length; i < end; i++)
		text[i] = (char)(text[i] ?: ' ');
	text[end] = '\0';
	return got;
}

/* The init holds both pipes open, so they end when the jail does. */
static int drain(int output_fd, int complaints_fd, size_t max_bytes, const atomic_bool *cancelled,
		 struct jail_capture *capture)
{
	struct pollfd pipes[] = { { .fd = output_fd, .events = POLLIN },
				  { .fd = complaints_fd, .events = POLLIN } };

	while (pipes[0].fd >= 0 || pipes[1].fd >= 0) {
		if (cancelled && *cancelled)
			return -ECANCELED;
		if (TEMP_FAILURE_RETRY(poll(pipes, COUNT_OF(pipes), CANCELLATION_POLL_MS)) < 0)
			return last_error();

		for (size_t i = 0; i < COUNT_OF(pipes); i++) {
			if (!pipes[i].revents)
				continue;

			const int got = i == 0 ? read_output(output_fd, capture, max_bytes)
					       : read_complaints(complaints_fd, capture);
			if (got < 0)
				return got;
			if (got == 0)
				pipes[i].fd = -1;
		}
	}
	return 0;
}

int jail_capture(struct jail_spec *spec, size_t max_bytes, const atomic_bool *cancelled,
		 struct jail_capture *ret_capture, struct error *error)
{
	auto_close const int nothing = checked(open("/dev/null", O_RDONLY | O_CLOEXEC));
	scoped(capture_pipe_close) struct capture_pipe output = capture_pipe_open();
	scoped(capture_pipe_close) struct capture_pipe complaints = capture_pipe_open();
	auto_jail struct jail *jail = NULL;

	/* Only the pages that get written take memory. */
	*ret_capture = (struct jail_capture){ .output = calloc(max_bytes + 1, 1) };

	int r = ret_capture->output ? MIN(nothing, MIN(output.ours, complaints.ours)) : -ENOMEM;
	if (r < 0)
		return error_wrap(error, r, "cannot start the jail");

	spec->stdio[STDIN_FILENO] = nothing;
	spec->stdio[STDOUT_FILENO] = output.theirs;
	spec->stdio[STDERR_FILENO] = complaints.theirs;
	r = jail_open(spec, &jail, error);
	if (r < 0)
		return r;

	close(take_fd(&output.theirs));
	close(take_fd(&complaints.theirs));
	r = jail_begin(jail);
	if (r == 0)
		r = drain(output.ours, complaints.ours, max_bytes, cancelled, ret_capture);
	if (r < 0)
		return error_wrap(error, r, "cannot read what %s prints", spec->command[0]);

	jail_wait(jail, &ret_capture->outcome);
	return 0;
}

void jail_capture_release(struct jail_capture *capture)
{
	free(take_ptr(&capture->output));
}
