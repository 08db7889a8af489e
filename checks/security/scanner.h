/* The in-process checker security-scanner. */
#pragma once

#include "checks/core/check.h"

int security_check(struct check *check, struct error *error);
