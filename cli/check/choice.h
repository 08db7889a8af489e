/* The option --checkers. */
#pragma once

#include "checks/checkers.h"

/*
 * Adds what NAMES leaves out to the disabled rules of CONFIG. With NULL that is the programs, which
 * take seconds for each file.
 */
int choice_apply(const char *names, struct config *config, struct error *error);
