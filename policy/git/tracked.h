#pragma once

#include "policy/policy.h"
#include "shared/fs/process.h"

/*
 * Asks git which sensitive-looking files it tracks, in the workspace's repository and in those
 * nested in it. Where git is missing or fails, such files stay blocked. Git works while the
 * survey is made, which the second step needs.
 */
struct capturing tracked_start(const struct policy *policy);
int tracked_finish(struct policy *policy, const struct capturing *root_listing);
