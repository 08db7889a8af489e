/* The init's two children: the command, and the witness of its terminal. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "jail/limits/limits.h"

/* As shells have them. */
enum {
	STATUS_CANNOT_RUN = 126,
	STATUS_NOT_FOUND = 127,
};

struct command_start {
	char *const *arguments;
	char **variables;
	const struct limits *limits;
	int gate_fd; /* the command waits until this pipe has no writer */
	bool is_alone;
};

/* In the child. Confines the process and runs the command, or says why not and exits. */
_Noreturn void command_become(const struct command_start *start);

/* Adds a process to GROUP that reports the signals which the terminal sends there. */
pid_t witness_start(pid_t group);

/* Returns once the witness has reported all that it saw. */
void witness_dismiss(pid_t witness);
