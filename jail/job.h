/*
 * Runs a jail as the caller's own job, so that a shell, a script or a pipeline sees no difference
 * from running the command itself.
 *
 * The command has a process group of its own, or kill(0, ...) would reach outside. That group and
 * the caller's then act as one: a signal from the terminal to either is passed to the other, the
 * caller stops when the command does, and the terminal goes to whichever group last needed it.
 */
#pragma once

#include <termios.h>

#include "jail/jail.h"

struct job {
	int signal_fd;
	int terminal;	  /* the controlling one; negative for none */
	bool interactive; /* the command should have the terminal whenever the job has */
	bool lent;	  /* the terminal was ours, and the jail has it */
	bool knows_modes;
	struct termios modes; /* from before the jail first had the terminal */
};

/* Call it before jail_open. */
int job_prepare(struct job *job, struct jail_spec *spec, struct error *error);

/*
 * In place of jail_begin and jail_wait. It blocks the signals that the command should get instead,
 * for good; other threads must have them blocked already.
 */
void job_run(struct job *job, struct jail *jail, struct jail_outcome *ret_outcome);

void job_release(struct job *job);

/* Ends this process by the signal that ended the command, if one did; else returns its code. */
int job_mirror_end(int status);
