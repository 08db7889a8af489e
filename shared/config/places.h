/* The person's folders, and the paths that settings name. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "shared/base/error.h"

/* wardfs's folders by the XDG rules. -ENOENT when there is no home to put them in. */
int places_config_folder(char ret_path[static PATH_MAX]);
int places_state_folder(char ret_path[static PATH_MAX]);

/*
 * The state folder with its links resolved, if there is one and it is not STATE_DIR. Other runs
 * keep their audit and their team there, so it is as much out of an agent's reach.
 */
bool places_other_state(const char *state_dir, char ret_path[static PATH_MAX]);

/* PATH made absolute, with ~ expanded. FOLDER is NULL for the current one. */
int places_locate(const char *path, const char *folder, char ret_path[static PATH_MAX],
		  struct error *error);

/* The same, with its links resolved. */
int places_resolve(const char *path, const char *folder, char ret_path[static PATH_MAX],
		   struct error *error);
