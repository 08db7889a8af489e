/* Syntax errors, as findings. */
#pragma once

#include "checks/core/check.h"

void syntax_check(struct check *check);
