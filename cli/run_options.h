/* Turns the options of `wardfs run` into a jail's spec. */
#pragma once

#include "cli/command.h"
#include "jail/jail.h"

#define RUN_REPEATABLE_OPTIONS 5

extern const struct command_option run_options[];

/* The spec's layout is guarded already. ALLOWLIST must outlive the spec. */
int run_options_apply(const struct invocation *invocation, struct jail_spec *spec,
		      struct allowlist *allowlist, struct error *error);

/* The real paths that --allow-git names. */
int run_options_git_folders(const struct invocation *invocation, struct path_map *ret_folders,
			    struct error *error);

/* Whether --allow-read or --allow-write covers a real PATH. */
bool run_options_show(const struct invocation *invocation, const char *path);
