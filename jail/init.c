/*
 * Process 1 of a jail, and its two children: the command, and a watcher of the terminal's signals.
 *
 * Nothing inside the jail can signal or trace the init, so it is what keeps the time limit. It
 * leaves only through _exit, and takes the jail with it.
 */
#include "jail/init.h"

#include <argz.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/types.h>
#include <sys/wait.h>

#include "jail/limits.h"
#include "jail/node_preload.h"
#include "shared/base/channel.h"
#include "shared/base/clock.h"
#include "shared/base/error.h"
#include "shared/fs/file.h"
#include "shared/fs/process.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

/* The seccomp filter: the system calls that lead out of a jail despite its namespaces. */

#define ANY_ARGUMENTS (-1)

static const struct refused_call {
	int call;
	int code;
	int argument; /* which one must have VALUE */
	uint32_t value;
} refused_calls[] = {
	/* Typing into the person's terminal. */
	{ SCMP_SYS(ioctl), EPERM, 1, TIOCSTI },
	{ SCMP_SYS(ioctl), EPERM, 1, TIOCLINUX },
	/* The person's keyrings, which are inherited. */
	{ SCMP_SYS(add_key), ENOSYS, ANY_ARGUMENTS, 0 },
	{ SCMP_SYS(keyctl), ENOSYS, ANY_ARGUMENTS, 0 },
	{ SCMP_SYS(request_key), ENOSYS, ANY_ARGUMENTS, 0 },
	/* A virtual machine's host, which is reachable from every network namespace. */
	{ SCMP_SYS(socket), EAFNOSUPPORT, 0, AF_VSOCK },
	/* A way to make calls that no filter sees. Its users fall back on ENOSYS. */
	{ SCMP_SYS(io_uring_setup), ENOSYS, ANY_ARGUMENTS, 0 },
};

static const struct refused_call repinning = { SCMP_SYS(sched_setaffinity), EPERM, ANY_ARGUMENTS,
					       0 };

static const struct refused_call forking[] = {
	{ SCMP_SYS(fork), EPERM, ANY_ARGUMENTS, 0 },
	{ SCMP_SYS(vfork), EPERM, ANY_ARGUMENTS, 0 },
	/* Its flags are in memory, where no filter sees them. Its users fall back on clone. */
	{ SCMP_SYS(clone3), ENOSYS, ANY_ARGUMENTS, 0 },
};

#ifdef __s390__
#define CLONE_FLAGS_ARGUMENT 1
#else
#define CLONE_FLAGS_ARGUMENT 0
#endif

/* Programs of an architecture that the filter does not know are killed. */
static const struct {
	uint32_t native;
	uint32_t other;
} architectures[] = {
	{ SCMP_ARCH_X86_64, SCMP_ARCH_X86 },
	{ SCMP_ARCH_AARCH64, SCMP_ARCH_ARM },
};

static int refuse(scmp_filter_ctx filter, const struct refused_call *refused_call)
{
	/* The kernel drops the upper half of these arguments, so that must not count. */
	const struct scmp_arg_cmp test = { (unsigned)refused_call->argument, SCMP_CMP_MASKED_EQ,
					   UINT32_MAX, refused_call->value };

	return seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(refused_call->code),
				      refused_call->call, refused_call->argument != ANY_ARGUMENTS,
				      &test);
}

static int refuse_new_processes(scmp_filter_ctx filter)
{
	int r = seccomp_rule_add(
		filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1,
		SCMP_CMP(CLONE_FLAGS_ARGUMENT, SCMP_CMP_MASKED_EQ, CLONE_THREAD, 0));

	for (size_t i = 0; r == 0 && i < COUNT_OF(forking); i++)
		r = refuse(filter, &forking[i]);
	return r;
}

/*
 * Loads the filter for this process and all that it starts. PINNED also fixes the set of CPUs that
 * they run on, and ALONE leaves them nothing to start but threads.
 */
static int filter_load(bool pinned, bool alone)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	int r = 0;

	if (!filter)
		return -ENOMEM;
	for (size_t i = 0; i < COUNT_OF(architectures); i++) {
		if (architectures[i].native == seccomp_arch_native())
			r = seccomp_arch_add(filter, architectures[i].other);
	}
	for (size_t i = 0; r == 0 && i < COUNT_OF(refused_calls); i++)
		r = refuse(filter, &refused_calls[i]);
	if (r == 0 && pinned)
		r = refuse(filter, &repinning);
	if (r == 0 && alone)
		r = refuse_new_processes(filter);
	if (r == 0)
		r = seccomp_load(filter);
	seccomp_release(filter);
	return r;
}

struct command_start {
	char *const *arguments;
	char **variables;
	const struct limits *limits;
	int start_fd; /* the command waits until this pipe has no writer */
	bool is_alone;
};

/* Pending signals are taken lowest first, so this one comes after all that matter. */
#define DISMISSAL SIGRTMAX
#define DISMISSAL_NS (200 * NS_PER_MS)

static bool program_exists(const char *name)
{
	char path[PATH_MAX];

	return strchr(name, '/') ? access(name, F_OK) == 0
				 : process_find_program(name, NULL, path) == 0;
}

static int confine(const struct command_start *start)
{
	int r = limits_pin_cpus(start->limits);
	if (r < 0)
		return r;

	/* Before the limits, which may deny the memory that the filter needs. */
	r = filter_load(start->limits->millicores > 0, start->is_alone);
	if (r < 0)
		return r;
	return limits_apply(start->limits);
}

/* In the child. Confines the process and runs the command, or says why not and exits. */
static _Noreturn void command_become(const struct command_start *start)
{
	const char *name = start->arguments[0];
	sigset_t none;
	char nothing;

	const ssize_t waited = read(start->start_fd, &nothing, 1);
	int r = waited < 0 ? last_error() : confine(start);
	if (r < 0) {
		log_line("cannot confine %s: %s", name, strerror(-r));
		_exit(STATUS_CANNOT_RUN);
	}

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	environ = start->variables;
	r = checked(execvp(name, start->arguments));
	if (r == -ENOENT && program_exists(name))
		log_line("%s: its interpreter is not in the jail; check its #! line, or add that "
			 "folder with --allow-read",
			 name);
	else if (r == -ENOENT)
		log_line("%s: not found in the jail; check the name, or add its folder with "
			 "--allow-read",
			 name);
	else
		log_line("cannot run %s: %s", name, strerror(-r));
	_exit(r == -ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

/* The watcher's loop. It inherits the init's mask, in which every signal is blocked. */
static void report_terminal_signals(void)
{
	sigset_t all;
	siginfo_t signal;

	sigfillset(&all);
	while (TEMP_FAILURE_RETRY(sigwaitinfo(&all, &signal)) > 0) {
		const struct init_report report = { REPORT_TERMINAL_SIGNAL, signal.si_signo };

		if (signal.si_signo == DISMISSAL)
			return;
		/* No process can forge this code. */
		if (signal.si_code == SI_KERNEL)
			channel_send(INIT_CHANNEL_FD, &report, sizeof(report), -EBADF);
	}
}

/* Adds a process to GROUP that reports the signals which the terminal sends there. */
static pid_t watcher_start(pid_t group)
{
	const pid_t watcher = checked(fork());

	if (watcher == 0) {
		closefrom(INIT_CHANNEL_FD + 1);
		report_terminal_signals();
		_exit(EXIT_SUCCESS);
	}
	if (watcher < 0)
		return watcher;
	return setpgid(watcher, group) < 0 ? last_error() : watcher;
}

/* Ends the watcher, and returns once that has reported every signal that it saw. */
static void watcher_dismiss(pid_t watcher)
{
	auto_close const int pidfd = process_open(watcher);

	if (pidfd >= 0 && kill(watcher, DISMISSAL) == 0)
		process_await(pidfd, DISMISSAL_NS);
}

#define MAX_ENVIRONMENT_BYTES (16 * MIB)
#define GRACE_NS (2 * NS_PER_SECOND) /* from SIGTERM to SIGKILL */

struct init {
	struct init_setup setup;
	char *const *arguments;
	char **variables;
	int signal_fd;
	pid_t command; /* leads its own group; 0 before it begins */
	pid_t watcher; /* 0 for none */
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

static void send_report(enum report_kind kind, int value, int passed_fd)
{
	channel_send(INIT_CHANNEL_FD, &(struct init_report){ kind, value },
		     sizeof(struct init_report), passed_fd);
}

/* Closing the channel over unread orders would reset it, and lose the last reports. */
static _Noreturn void exit_cleanly(void)
{
	struct init_order order;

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
	send_report(REPORT_NAMESPACE, 0, fd);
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
		require(node_preload_write(), "write the script for Node");

	require(checked(fcntl(INIT_CHANNEL_FD, F_SETFD, FD_CLOEXEC)), "keep the channel");
	require(checked(dup2(INIT_STDERR_FD, STDERR_FILENO)), "restore standard error");
	close(INIT_STDERR_FD);
	send_report(REPORT_READY, 0, listener);
}

static void take_terminal(const struct init *init)
{
	auto_close const int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);

	if (terminal >= 0)
		tcsetpgrp(terminal, init->command);
}

static void begin(struct init *init)
{
	int start_pipe[2];

	require(checked(pipe2(start_pipe, O_CLOEXEC)), "start the command");
	require(init->command = checked(fork()), "start the command");
	if (init->command == 0) {
		close(start_pipe[1]);
		command_become(&(struct command_start){ init->arguments, init->variables,
							&init->setup.limits, start_pipe[0],
							init->setup.is_alone });
	}

	require(checked(setpgid(init->command, 0)), "give the command a process group");
	if (init->setup.shares_terminal)
		require(init->watcher = watcher_start(init->command), "watch the terminal");
	if (init->starts_with_terminal)
		take_terminal(init);
	close(start_pipe[0]);
	close(start_pipe[1]);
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

static void follow_order(struct init *init)
{
	struct init_order order;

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
		if (pid == init->watcher && !WIFSTOPPED(status))
			init->watcher = 0;
		if (pid != init->command)
			continue;
		if (WIFSTOPPED(status)) {
			send_report(REPORT_STOPPED, WSTOPSIG(status), -EBADF);
			continue;
		}
		if (init->watcher)
			watcher_dismiss(init->watcher);
		send_report(REPORT_ENDED, status, -EBADF);
		exit_cleanly();
	}
}

static void time_out(struct init *init)
{
	if (init->is_terminating)
		exit_cleanly();

	terminate(init);
	send_report(REPORT_TIMED_OUT, 0, -EBADF);
}

static void serve(struct init *init)
{
	const int64_t allowed_ns = init->setup.limits.time_ns;
	struct pollfd sources[] = {
		{ .fd = INIT_CHANNEL_FD, .events = POLLIN },
		{ .fd = init->signal_fd, .events = POLLIN },
	};

	while (!init->command)
		follow_order(init);

	for (init->deadline_ns = allowed_ns ? clock_monotonic_ns() + allowed_ns : 0;;) {
		const int64_t left_ns = init->deadline_ns - clock_monotonic_ns();
		const struct timespec left = timespec_from_ns(left_ns);

		if (init->deadline_ns && left_ns <= 0)
			time_out(init);
		else if (ppoll(sources, COUNT_OF(sources), init->deadline_ns ? &left : NULL, NULL) >
			 0)
			(sources[0].revents ? follow_order : reap)(init);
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
