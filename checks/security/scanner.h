/* The in-process checker security-scanner. */
#pragma once

#include "checks/core/check.h"

int security_inspect(struct check *check, struct error *error);
