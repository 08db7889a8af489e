/*
 * A .git file or a commondir sends git to another directory for its config and hooks. Git writes
 * them in place, so each write is judged: it must be the whole file, and lead to guarded ground.
 */
#pragma once

#include "policy/git/files.h"
#include "policy/policy.h"

bool git_is_pointer_name(const char *name);

/* Whether a pointer at PATH may hold CONTENT, which is NULL if it is not known. */
bool git_pointer_accepts(const struct policy *policy, const char *path,
			 const struct content *content);

/* Whether TARGET, named in the file at PATH, is in the workspace or its shared repository. */
bool git_pointer_stays_guarded(const struct policy *policy, const char *path, const char *target);

/* Its meaning depends on where it is. One that already led outside may go on doing so. */
bool git_pointer_may_move(const struct policy *policy, const char *from, const char *to,
			  const struct content *content);
