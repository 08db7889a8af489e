/* What policy says about a path, without touching it. */
#pragma once

#include "policy/policy.h"
#include "shared/json/json.h"

/* What opening PATH would meet, links followed: 0, or a negative errno with REFUSAL filled in. */
int explain_check(struct policy *policy, const char *path, bool changing, struct refusal *refusal);

/* The object that `wardfs explain --json` prints, or NULL when out of memory. */
cJSON *explain_path(struct policy *policy, const char *path);
