/* Legacy names in `from typing import`. */
#pragma once

#include "checks/core/check.h"
#include "checks/python/typing.h"

/* Call it once the bindings know their uses. */
void imports_check(struct check *check, const struct typing_names *names);
