#pragma once

#include "shared/policy/policy.h"

/*
 * Asks git which sensitive-looking files it tracks, in the workspace's repository and in those
 * nested in it. Where git is missing or fails, such files stay blocked.
 */
int tracked_exempt_all(struct policy *policy);
