/* The person's global git configuration, less what takes a credential. */
#pragma once

#include "run/home/settings.h"

/*
 * Gives the jail a copy of each file, those that it includes too, and the files that they name.
 * Turns signing off, and says so, unless the jail has been given a key. CONFIG_HOME is the person's
 * ~/.config.
 */
int git_config_bring(struct settings *settings, struct environment *environment,
		     const char *originals, const char *config_home, struct error *error);
