/* How much of a reservation a view may be told, so that no hidden name shows through one. */
#pragma once

#include "policy/policy.h"
#include "team/reserve/reservation.h"

/* The rule that hides all that PATTERN covers, or NULL. */
const struct rule *sight_hiding_rule(struct policy *policy, const char *pattern);

/* Whether its pattern spells out something hidden, which its reason may well do too. */
bool sight_is_veiled(struct policy *policy, const struct reservation *reservation);
