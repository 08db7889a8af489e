/* The options that run and launch share: what a jail is granted, and its limits. */
#pragma once

#include "cli/command.h"
#include "jail/limits.h"
#include "run/views.h"

/* Rows for a command's table of options. */
/* clang-format off */
#define LIMIT_OPTIONS \
	{ "timeout", 0, "TIME", "End the command after this long: 90s, 10m, 2h." }, \
	{ "max-memory", 0, "SIZE", "Limit memory: 512M, 4G." }, \
	{ "max-processes", 0, "N", "Limit processes and threads." }, \
	{ "max-open-files", 0, "N", "Limit each process's descriptors." }, \
	{ "max-cpu-time", 0, "TIME", "Limit each process's time on a CPU." }, \
	{ "max-cpus", 0, "N", "Limit the CPUs in use at once." }
/* clang-format on */

/* Changes only the limits that were given. */
int jail_options_read_limits(const struct invocation *invocation, struct limits *limits,
			     struct error *error);

/* Reads the --allow options and --no-net. RET_REQUEST points to GRANTS and to the invocation. */
int jail_options_read_request(const struct invocation *invocation, struct run_grants *grants,
			      struct run_request *ret_request, struct error *error);
