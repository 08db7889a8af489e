/* A walk over one tree under two names: the one it has, and the one a rename or link gives it. */
#pragma once

#include <dirent.h>

#include "policy/internal.h"

struct pair {
	struct subject present;
	struct subject second;
	unsigned type; /* as in a dirent */
};

/* Checks everything under TOP, until a check fails. The pairs' paths last for the call. */
typedef int path_pair_check(const struct pair *pair, void *context);
int path_pairs_check_contents(const struct policy *policy, const struct pair *top,
			      path_pair_check *check, void *context, struct refusal *refusal);
