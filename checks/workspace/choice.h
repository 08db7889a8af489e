/* Which checkers take part: the option --checkers of `wardfs check`. */
#pragma once

#include "checks/checkers.h"

/*
 * Adds what NAMES leaves out to the disabled rules of CONFIG. NULL skips pyright and pytest, which
 * take seconds for each file.
 */
int checkers_choose(const char *names, struct config *config, struct error *error);

/* Whether any checker that is enabled runs a program. */
bool checkers_run_programs(const struct config *config);
