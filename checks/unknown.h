#pragma once

#include "checks/checks.h"

/* Warns of each name in the settings' lists of rules that is no rule, checker or program. */
void warn_of_unknown_names(const struct checks *checks);
