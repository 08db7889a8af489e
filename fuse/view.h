/* A view, as the command that wants one sees it: a guard in a process of its own. */
#pragma once

#include <sys/types.h>

#include "fuse/mountpoint.h"
#include "fuse/serve.h"

struct view {
	pid_t guard;
	int channel;
	bool ended; /* the guard has sent its last report, or died */
	char mountpoint[PATH_MAX];
};

/*
 * Checks that FUSE is there, and forks the guard. Until view_open that does nothing or, for a jail,
 * only mounts and scans. Call it before starting any thread.
 */
int view_spawn(const struct view_plan *plan, struct view *ret_view, struct error *error);

/* Returns once the view is usable or, for a jail, can be bound: requests wait for the scan. */
int view_open(struct view *view, struct view_access *ret_access, struct error *error);

/*
 * Waits until a jailed view serves, and takes it out of the host's tree, so that none can be left.
 * Call it after jail_open, also a failed one: a failure of the guard is then the cause.
 */
int view_withdraw(struct view *view, struct error *error);

/* Ends a private or jailed view, and returns once its audit is in SQLite. */
int view_close(struct view *view, struct error *error);
