/*
 * Process 1 of a jail. Nothing inside can signal or trace it, so it is what keeps the time limit.
 * It leaves only through _exit, and takes the jail with it.
 */
#include <argz.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "jail/net/preload.h"
#include "jail/process/command.h"
#include "jail/process/protocol.h"
#include "shared/base/channel.h"
#include "shared/base/clock.h"
#include "shared/fs/file.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

#define MAX_ENVIRONMENT_BYTES (16 * MIB)
#define GRACE_NS (2 * NS_PER_SECOND) /* from SIGTERM to SIGKILL */

struct init {
	struct setup setup;
	char *const *arguments;
	char **variables;
	int signal_fd;
	pid_t command; /* leads its own group; 0 before it begins */
	pid_t witness; /* 0 for none */
	bool starts_with_terminal;
	bool is_terminating;
	int64_t deadline_ns; /* for the next step of ending the command; 0 for none */
};

static void require(int result, const char *action)
{
	if (result >= 0)
		return;
	log_line("cannot %s: %s", action, strerror(-result));
	_exit(EXIT_FAILURE);
}

static void report(enum report_kind kind, int value, int passed_fd)
{
	channel_send(INIT_CHANNEL_FD, &(struct report){ kind, value }, sizeof(struct report),
		     passed_fd);
}

/* Closing the channel over unread orders would reset it, and lose the last reports. */
static _Noreturn void leave(void)
{
	struct order order;

	shutdown(INIT_CHANNEL_FD, SHUT_RD);
	while (channel_receive(INIT_CHANNEL_FD, &order, sizeof(order), NULL) == 0)
		continue;
	_exit(EXIT_SUCCESS);
}

static int receive_setup(struct init *init)
{
	auto_close int fd = -EBADF;
	char *entries;

	const int r = channel_receive(INIT_CHANNEL_FD, &init->setup, sizeof(init->setup), &fd);
	if (r < 0)
		return r;

	lseek(fd, 0, SEEK_SET);
	const ssize_t size = file_read_all(fd, MAX_ENVIRONMENT_BYTES, &entries);
	if (size < 0)
		return (int)size;

	init->variables = calloc(argz_count(entries, (size_t)size) + 1, sizeof(char *));
	if (!init->variables)
		return -ENOMEM;
	argz_extract(entries, (size_t)size, init->variables);
	return 0;
}

static int catch_signals(void)
{
	sigset_t signals;

	signal(SIGCHLD, SIG_DFL);
	sigfillset(&signals);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	return checked(signalfd(-1, &signals, SFD_CLOEXEC));
}

static void report_namespace(void)
{
	auto_close const int fd = checked(open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC));

	require(fd, "open the jail's mount namespace");
	report(REPORT_NAMESPACE, 0, fd);
}

static void prepare(struct init *init)
{
	auto_close int listener = -EBADF;

	require(checked(prctl(PR_SET_DUMPABLE, 0)), "shield the jail's init");
	require(receive_setup(init), "read the jail's setup");
	if (init->setup.has_overlays)
		report_namespace();
	require(init->signal_fd = catch_signals(), "catch signals");
	/* Otherwise /dev/tty would open it, whatever the standard streams are. */
	if (!init->setup.shares_terminal)
		require(checked(setsid()), "leave the terminal");
	if (init->setup.listens)
		require(listener = proxy_listen(), "listen for the proxy");
	if (init->setup.listens && init->setup.steers_node)
		require(preload_write(), "write the script for Node");

	require(checked(fcntl(INIT_CHANNEL_FD, F_SETFD, FD_CLOEXEC)), "keep the channel");
	require(checked(dup2(INIT_STDERR_FD, STDERR_FILENO)), "restore standard error");
	close(INIT_STDERR_FD);
	report(REPORT_READY, 0, listener);
}

static void take_terminal(const struct init *init)
{
	auto_close const int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);

	if (terminal >= 0)
		tcsetpgrp(terminal, init->command);
}

static void begin(struct init *init)
{
	int gate[2];

	require(checked(pipe2(gate, O_CLOEXEC)), "start the command");
	require(init->command = checked(fork()), "start the command");
	if (init->command == 0) {
		close(gate[1]);
		command_become(&(struct command_start){ init->arguments, init->variables,
							&init->setup.limits, gate[0],
							init->setup.is_alone });
	}

	require(checked(setpgid(init->command, 0)), "give the command a process group");
	if (init->setup.shares_terminal)
		require(init->witness = witness_start(init->command), "watch the terminal");
	if (init->starts_with_terminal)
		take_terminal(init);
	close(gate[0]);
	close(gate[1]);
}

static void terminate(struct init *init)
{
	if (init->is_terminating)
		return;

	init->is_terminating = true;
	init->deadline_ns = clock_monotonic_ns() + GRACE_NS;
	kill(-1, SIGTERM);
	kill(-1, SIGCONT);
}

static void obey(struct init *init)
{
	struct order order;

	if (channel_receive(INIT_CHANNEL_FD, &order, sizeof(order), NULL) < 0)
		_exit(EXIT_FAILURE);

	if (order.kind == ORDER_BEGIN)
		begin(init);
	else if (!init->command)
		init->starts_with_terminal |= order.kind == ORDER_TAKE_TERMINAL;
	else if (order.kind == ORDER_TAKE_TERMINAL)
		take_terminal(init);
	else if (order.kind == ORDER_TERMINATE)
		terminate(init);
	else
		kill(-init->command, order.signal);
}

static void reap(struct init *init)
{
	struct signalfd_siginfo signal;
	int status;

	require(checked((int)read(init->signal_fd, &signal, sizeof(signal))), "read signals");
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
		if (pid == init->witness && !WIFSTOPPED(status))
			init->witness = 0;
		if (pid != init->command)
			continue;
		if (WIFSTOPPED(status)) {
			report(REPORT_STOPPED, WSTOPSIG(status), -EBADF);
			continue;
		}
		if (init->witness)
			witness_dismiss(init->witness);
		report(REPORT_ENDED, status, -EBADF);
		leave();
	}
}

static void time_out(struct init *init)
{
	if (init->is_terminating)
		leave();

	terminate(init);
	report(REPORT_TIMED_OUT, 0, -EBADF);
}

static void serve(struct init *init)
{
	const int64_t allowed_ns = init->setup.limits.time_ns;
	struct pollfd sources[] = {
		{ .fd = INIT_CHANNEL_FD, .events = POLLIN },
		{ .fd = init->signal_fd, .events = POLLIN },
	};

	while (!init->command)
		obey(init);

	for (init->deadline_ns = allowed_ns ? clock_monotonic_ns() + allowed_ns : 0;;) {
		const int64_t left_ns = init->deadline_ns - clock_monotonic_ns();
		const struct timespec left = timespec_from_ns(left_ns);

		if (init->deadline_ns && left_ns <= 0)
			time_out(init);
		else if (ppoll(sources, COUNT_OF(sources), init->deadline_ns ? &left : NULL, NULL) >
			 0)
			(sources[0].revents ? obey : reap)(init);
	}
}

void jail_enter_if_init(char *const *argv)
{
	view_namespace_hand_over_if_asked(argv);
	if (getpid() != 1 || !argv[0] || !argv[1] || !text_equal(argv[1], INIT_FLAG))
		return;

	struct init init = { .arguments = argv + 2 };

	prepare(&init);
	serve(&init);
}
