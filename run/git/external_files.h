/* What git reads outside the views, and so has to be shown to a jail. */
#pragma once

#include "jail/jail.h"
#include "run/git/repository.h"

/*
 * Shows, read-only, the other worktrees' .git files, borrowed objects, hooks and included configs.
 * Says on stderr what git will miss, and which option grants it. Call it after the grants.
 */
void external_files_lay_out(const struct repository *repository, struct jail_spec *spec);
