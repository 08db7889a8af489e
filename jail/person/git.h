/* What git needs from outside the workspace, to judge a repository as it does outside. */
#pragma once

#include "jail/person/home.h"

/* Shows the person's own list of files to ignore, if it is at git's usual place. */
void git_offer_ignore_list(struct layout *layout, const struct home *home);

/*
 * Shows the .git file of each linked worktree, and nothing else of it. Git takes a worktree without
 * one for deleted, and prunes its index and HEAD. COMMON is the real path of the git directory.
 */
void git_offer_worktree_marks(struct layout *layout, const char *common);
