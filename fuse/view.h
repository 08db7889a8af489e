/* A view, as the command that wants one sees it: a guard in a process of its own. */
#pragma once

#include <sys/types.h>

#include "fuse/view/mountpoint.h"
#include "fuse/view/serve.h"

struct view {
	pid_t guard;
	int channel;
	bool failed;
	char mountpoint[PATH_MAX];
};

/*
 * Checks that FUSE is there, and forks the guard. Until view_open that does nothing or, for a jail,
 * only scans the workspace. Call it before starting any thread.
 */
int view_spawn(const struct view_plan *plan, struct view *ret_view, struct error *error);

/* Has the guard mount, and returns once the view is usable. */
int view_open(struct view *view, struct view_access *ret_access, struct error *error);

/* Takes a jailed view out of the host's tree once the jail has bound it, so none can be left. */
int view_withdraw(struct view *view, struct error *error);

/* Ends a private or jailed view, and returns once its audit is in SQLite. */
int view_close(struct view *view, struct error *error);
