/* Checking, clearing and unmounting mountpoints, from outside the guard. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "shared/base/error.h"
#include "shared/config/config.h"
#include "shared/state/mounts.h"

/* Whether this user can mount a FUSE filesystem at all. */
int mountpoint_check_fuse(struct error *error);

/* Resolves a mountpoint as it was typed, clears a dead view off it, and checks that it will do. */
int mountpoint_prepare(const struct config *config, const char *typed,
		       char ret_path[static PATH_MAX], struct error *error);

/* Whether a view has lost its guard. It waits for a guard that is stopped. */
bool mountpoint_is_dead(const char *mountpoint);

/* Whether its guard was killed and cannot end (see lifeline.h). Any use of such a view hangs. */
bool mountpoint_is_stuck(const struct view_mount *view);

int mountpoint_detach(const char *path, bool lazily, struct error *error);

/* Removes the sockets and private mountpoints that killed guards left in a state folder. */
void mountpoint_sweep(const char *state_folder);

/* Unmounts a view, live or dead, and returns once its audit is in SQLite. */
int mountpoint_unmount(const char *typed, bool lazily, struct error *error);
