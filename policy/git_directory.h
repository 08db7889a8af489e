/*
 * The files in a git directory that make git run something. Git takes any folder with the right
 * entries for a repository, so these are found by looking, wherever they are; and a folder may
 * become a repository only while it holds nothing that would run.
 */
#pragma once

#include <limits.h>

#include "policy/git/files.h"
#include "policy/policy.h"

/*
 * A .git file or a commondir sends git to another directory for its config and hooks. Git writes
 * them in place, so each write is judged: it must be the whole file, and lead into a view.
 */

bool git_is_pointer_name(const char *name);

/* Whether a pointer at PATH may hold CONTENT, which is NULL if it is not known. */
bool git_pointer_accepts(const struct policy *policy, const char *path,
			 const struct content *content);

/* Whether TARGET, named in the file at PATH, is in the workspace or its shared repository. */
bool git_pointer_stays_guarded(const struct policy *policy, const char *path, const char *target);

/* Its meaning depends on where it is. One that already led outside may go on doing so. */
bool git_pointer_may_move(const struct policy *policy, const char *from, const char *to,
			  const struct content *content);

/* RULE_GIT_HOOK or RULE_GIT_CONFIG for such a file, else NULL. RET_DIRECTORY receives its owner. */
const struct rule *git_directory_rule(int root_fd, const char *path,
				      const struct path_class *path_class,
				      char ret_directory[static PATH_MAX]);

bool git_directory_is_complete(int root_fd, const char *folder);

/* For a name that is about to appear, and may be the last that a repository needs. */
int git_directory_check_arrival(struct policy *policy, const char *path, struct refusal *refusal);
