/* The settings of a view of a git directory, narrowed to what git needs there. */
#pragma once

#include "run/git/repository.h"

/* CONFIG was loaded for one of the repository's folders. */
int view_config_narrow(const struct repository *repository, struct config *config);

/* Makes a real PATH read-only in the view that CONFIG is for, if it lies there. */
int view_config_protect(struct config *config, const char *path);

/* Turns TEXT into a glob that matches it. Each special character then matches any. */
void view_config_disarm_glob(char *text);
