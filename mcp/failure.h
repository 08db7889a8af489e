/* How tools word a failure. It has the form of a denial, with a rule only if one refused it. */
#pragma once

#include "policy/denial.h"
#include "shared/json/json.h"

/* ERROR is a negative errno. */
struct denial failure_from_errno(int error);

/* The result refers to the members of MORE_DETAILS, if any. NULL when out of memory. */
cJSON *failure_to_json(const struct denial *failure, const cJSON *more_details);
