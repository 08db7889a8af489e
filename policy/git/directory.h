/*
 * The files in a git directory that make git run something. Git takes any folder with the right
 * entries for a repository, so these are found by looking, wherever they are; and a folder may
 * become a repository only while it holds nothing that would run.
 */
#pragma once

#include <limits.h>

#include "policy/policy.h"

/* RULE_GIT_HOOK or RULE_GIT_CONFIG for such a file, else NULL. RET_DIRECTORY receives its owner. */
const struct rule *git_directory_rule(int root_fd, const char *path,
				      const struct path_class *path_class,
				      char ret_directory[static PATH_MAX]);

bool git_directory_is_complete(int root_fd, const char *folder);

/* For a name that is about to appear, and may be the last that a repository needs. */
int git_directory_check_arrival(struct policy *policy, const char *path, struct refusal *refusal);
