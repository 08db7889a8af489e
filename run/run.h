/* A run from start to summary: its guards, its jail, and the command in that. */
#pragma once

#include "run/views.h"

enum run_failure {
	RUN_FAILURE_NONE,
	RUN_FAILURE_USAGE, /* a wrong option or setting */
	RUN_FAILURE_SETUP, /* of a view or the jail, or the audit could not be finished */
};

/* Runs COMMAND, which ends with NULL, as the caller's own job. Call it before starting any thread.
 */
enum run_failure run_in_jail(const struct run_request *request, char *const *command,
			     struct jail_outcome *ret_outcome, struct error *error);
