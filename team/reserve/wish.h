/* From a pattern that an agent names to the reservations that it takes to hold those files. */
#pragma once

#include "policy/policy.h"
#include "team/reserve/reservation.h"

/*
 * Adds copies of MODEL to WANTED. A folder stands for all in it, and a pattern that goes through
 * symbolic links is also added as where each leads. -EINVAL comes with ERROR.
 */
int wish_add(struct policy *policy, const char *pattern, const struct reservation *model,
	     struct reservations *wanted, struct error *error);
