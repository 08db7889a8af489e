/*
 * The hooks that Git LFS installs whenever its filter runs. Without pre-push, a push would upload
 * pointers and leave their content behind.
 */
#pragma once

#include "policy/git/files.h"

bool git_lfs_installs(const char *hook_name);

/* Whether CONTENT is that hook as some version of Git LFS writes it, and so runs nothing else. */
bool git_lfs_is_stock_hook(const char *hook_name, const struct content *content);
