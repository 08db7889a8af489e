/* Job control across the jail's boundary: passing on signals, stops and the terminal. */
#include "jail/job.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "jail/internal.h"

static const int passed_signals[] = {
	SIGHUP,	 SIGINT,  SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
	SIGALRM, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH,
};

/* False in a pipeline, whose other programs may need the terminal, as may a script's next. */
static bool is_interactive(const struct jail_spec *spec)
{
	struct stat output;

	return tcgetsid(spec->stdio[STDIN_FILENO]) >= 0 &&
	       fstat(spec->stdio[STDOUT_FILENO], &output) == 0 && !S_ISFIFO(output.st_mode) &&
	       !S_ISSOCK(output.st_mode);
}

static sigset_t set_of_passed_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < COUNT_OF(passed_signals); i++)
		sigaddset(&signals, passed_signals[i]);
	return signals;
}

int job_prepare(struct job *job, struct jail_spec *spec, struct error *error)
{
	const sigset_t signals = set_of_passed_signals();

	job->signal_fd = checked(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
	if (job->signal_fd < 0)
		return error_wrap(error, job->signal_fd, "cannot catch signals");

	job->terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
	job->interactive = is_interactive(spec);
	job->lent = job->knows_modes = false;
	spec->shares_terminal = job->terminal >= 0;
	return 0;
}

void job_release(struct job *job)
{
	close_scoped(&job->signal_fd);
	close_scoped(&job->terminal);
}

static bool has_terminal(const struct job *job)
{
	return job->terminal >= 0 && tcgetpgrp(job->terminal) == getpgrp();
}

static void lend_terminal(struct job *job, struct jail *jail)
{
	if (!has_terminal(job))
		return;
	if (!job->knows_modes)
		job->knows_modes = tcgetattr(job->terminal, &job->modes) == 0;
	job->lent = jail_order(jail, ORDER_TAKE_TERMINAL, 0) == 0;
}

static void reclaim_terminal(struct job *job)
{
	if (job->lent)
		tcsetpgrp(job->terminal, getpgrp());
	job->lent = false;
}

static bool asks_for_terminal(int signal)
{
	return signal == SIGTTIN || signal == SIGTTOU;
}

static void deliver_pending(int signal)
{
	sigset_t only;

	sigemptyset(&only);
	sigaddset(&only, signal);
	pthread_sigmask(SIG_UNBLOCK, &only, NULL);
	pthread_sigmask(SIG_BLOCK, &only, NULL);
}

/* False if nothing stopped: no shell would be there to continue the job, so the kernel declined. */
static bool stop_own_group(int signal)
{
	sigset_t pending;

	kill(0, signal);
	deliver_pending(signal);
	return sigpending(&pending) == 0 && sigismember(&pending, SIGCONT);
}

static void resume(struct job *job, struct jail *jail)
{
	if (job->interactive)
		lend_terminal(job, jail);
	jail_signal(jail, SIGCONT);
}

static void mirror_stop(struct job *job, struct jail *jail, int signal)
{
	if (asks_for_terminal(signal) && (job->lent || has_terminal(job))) {
		lend_terminal(job, jail);
		jail_signal(jail, SIGCONT);
		return;
	}

	reclaim_terminal(job);
	if (stop_own_group(asks_for_terminal(signal) ? signal : SIGTSTP))
		return; /* the SIGCONT is read next */

	/* It would only stop again at once, for a terminal that it can never have. */
	if (asks_for_terminal(signal))
		jail_signal(jail, SIGHUP);
	resume(job, jail);
}

static void follow_report(struct job *job, struct jail *jail, const struct init_report *report)
{
	const int signal = report->value;

	if (job->terminal < 0)
		return;
	if (report->kind == REPORT_STOPPED)
		mirror_stop(job, jail, signal);
	if (report->kind != REPORT_TERMINAL_SIGNAL)
		return;

	if (signal == SIGINT || signal == SIGQUIT || signal == SIGWINCH)
		kill(0, signal);
	else if (asks_for_terminal(signal) && has_terminal(job))
		mirror_stop(job, jail, signal); /* perhaps only a child of the command stopped */
}

static void follow_signal(struct job *job, struct jail *jail)
{
	struct signalfd_siginfo info;

	if (read(job->signal_fd, &info, sizeof(info)) < 0 || (pid_t)info.ssi_pid == getpid())
		return;

	const int signal = (int)info.ssi_signo;

	if (asks_for_terminal(signal) && job->lent) {
		reclaim_terminal(job);
		kill(0, SIGCONT);
	} else if (signal == SIGCONT) {
		resume(job, jail);
	} else {
		jail_signal(jail, signal);
	}
}

/* As a shell does after a killed command, but in time for our last words, and at a time-out too. */
static void restore_modes(const struct job *job, const struct jail_outcome *outcome)
{
	if (job->lent && job->knows_modes && (outcome->timed_out || WIFSIGNALED(outcome->status)))
		tcsetattr(job->terminal, TCSANOW, &job->modes);
}

void job_run(struct job *job, struct jail *jail, struct jail_outcome *ret_outcome)
{
	struct pollfd sources[] = {
		{ .fd = job->signal_fd, .events = POLLIN },
		{ .fd = jail->channel, .events = POLLIN },
	};
	const sigset_t signals = set_of_passed_signals();
	struct init_report report;

	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	if (job->interactive)
		lend_terminal(job, jail);
	jail_begin(jail);

	while (TEMP_FAILURE_RETRY(poll(sources, COUNT_OF(sources), -1)) > 0) {
		if (sources[0].revents)
			follow_signal(job, jail);
		else if (jail_next_report(jail, &report))
			follow_report(job, jail, &report);
		else
			break;
	}
	jail_wait(jail, ret_outcome);
	restore_modes(job, ret_outcome);
	reclaim_terminal(job);
}

int job_mirror_end(int status)
{
	if (!WIFSIGNALED(status))
		return WEXITSTATUS(status);

	const int ending = WTERMSIG(status);

	prctl(PR_SET_DUMPABLE, 0); /* a core of this process would only mislead */
	signal(ending, SIG_DFL);
	raise(ending);
	deliver_pending(ending);
	return 128 + ending;
}
