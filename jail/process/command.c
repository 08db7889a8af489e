#include "jail/process/command.h"

#include <signal.h>
#include <string.h>

#include "jail/process/filter.h"
#include "jail/process/protocol.h"
#include "shared/base/channel.h"
#include "shared/base/clock.h"
#include "shared/fs/process.h"
#include "shared/text/log.h"

/* Pending signals are taken lowest first, so this one comes after all that matter. */
#define DISMISSAL SIGRTMAX
#define DISMISSAL_NS (200 * NS_PER_MS)

static bool program_exists(const char *name)
{
	char path[PATH_MAX];

	return strchr(name, '/') ? access(name, F_OK) == 0
				 : process_find_program(name, NULL, path) == 0;
}

void command_become(const struct command_start *start)
{
	const char *name = start->arguments[0];
	sigset_t none;
	char nothing;

	/* The filter needs memory, which the limits may deny. */
	int r = MIN(checked((int)read(start->gate_fd, &nothing, 1)), 0)
			?: limits_pin_cpus(start->limits)
			?: filter_load(start->limits->millicores > 0, start->is_alone)
			?: limits_apply(start->limits);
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

/* It inherits the init's mask, in which every signal is blocked. */
static void testify(void)
{
	sigset_t all;
	siginfo_t signal;

	sigfillset(&all);
	while (TEMP_FAILURE_RETRY(sigwaitinfo(&all, &signal)) > 0) {
		const struct report report = { REPORT_TERMINAL_SIGNAL, signal.si_signo };

		if (signal.si_signo == DISMISSAL)
			return;
		/* No process can forge this code. */
		if (signal.si_code == SI_KERNEL)
			channel_send(INIT_CHANNEL_FD, &report, sizeof(report), -EBADF);
	}
}

pid_t witness_start(pid_t group)
{
	const pid_t witness = checked(fork());

	if (witness == 0) {
		closefrom(INIT_CHANNEL_FD + 1);
		testify();
		_exit(EXIT_SUCCESS);
	}
	return witness < 0 ? witness : checked(setpgid(witness, group)) ?: witness;
}

void witness_dismiss(pid_t witness)
{
	auto_close const int pidfd = process_open(witness);

	if (pidfd >= 0 && kill(witness, DISMISSAL) == 0)
		process_await(pidfd, DISMISSAL_NS);
}
