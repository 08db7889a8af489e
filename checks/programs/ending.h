#pragma once

#include "checks/programs/program.h"
#include "jail/jail.h"

/* Says why a program ended with no report that counts, and what to do about it. Always fails. */
int ending_explain(const struct program *program, const struct config *config,
		   struct jail_capture *capture, struct error *error);
