/* Turns the options of `wardfs run` into a jail's spec. */
#pragma once

#include "cli/command.h"
#include "jail/jail.h"

#define RUN_REPEATABLE_OPTIONS 4

extern const struct command_option run_options[];

/* The spec's layout is guarded already. ALLOWLIST must outlive the spec. */
int run_options_apply(const struct invocation *invocation, struct jail_spec *spec,
		      struct allowlist *allowlist, struct error *error);
