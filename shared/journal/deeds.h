/* What policy says of a change that does not come as a request. */
#pragma once

#include "shared/journal/host.h"
#include "shared/policy/policy.h"

/* False also in the state folder, where looking could hang the guard on its own mount. */
bool deed_look(const struct policy *policy, const char *path, struct stat *ret_status);

/* As for the request that would make the change: 0, or a negative errno with REFUSAL filled in. */
int deed_check(struct policy *policy, const struct deed *deed, struct refusal *refusal);

/*
 * A rollback to just how things were needs no verdict, and may restore what could only be deleted,
 * such as a git hook. This is for one during whose batch other work may have given a path a new
 * meaning, by making a repository around it, say.
 */
bool deed_may_roll_back(struct policy *policy, const struct deed *deed);

/* Whether the agent may read what PATH holds, or would hold. No link is followed. */
bool deed_may_read(struct policy *policy, const char *path);
