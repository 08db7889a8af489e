/* The files that make a program outside the jail run code, when they are at a project's root. */
#pragma once

#include <stdbool.h>

#include "shared/config/config.h"

extern const struct config_list presets_that_run_code;

/* Whether PATH would be one of them if its project, not a dependency, were opened on its own. */
bool presets_match_at_any_depth(const char *path);
