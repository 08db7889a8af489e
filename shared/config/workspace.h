/* Which folders may be a workspace. */
#pragma once

#include "shared/config/config.h"

/* PATH is real. */
bool workspace_is_system_directory(const char *path);

/* -EPERM when the root is a folder, but one that no agent may be given. */
int workspace_check(const struct config *config, struct error *error);
