/* A guard's process, from its scan of the workspace to its last commit. */
#pragma once

#include <limits.h>

#include "policy/shown_paths.h"
#include "shared/base/error.h"
#include "shared/config/config.h"

enum view_kind {
	VIEW_MOUNTED, /* at a mountpoint of the person's choice; outlives its command */
	VIEW_PRIVATE, /* reached through one descriptor */
	VIEW_STAGED,  /* private, but its command takes it off its mountpoint */
	VIEW_JAILED,  /* bound over the workspace's own path, in a jail */
};

struct view_plan {
	const struct config *config;
	const char *command; /* for the audit */
	enum view_kind kind;
	const char *mountpoint; /* of a mounted view; prepared */
	const char *companion; /* for a view of a shared git directory, the worktree that uses it */
	const struct shown_paths *shown; /* of a jailed view */
};

struct view_access {
	int root_fd; /* of a private view; else negative */
	char control_socket[PATH_MAX];

	/* Of a jailed view: what to bind into the jail, and where the agent's socket goes. */
	char mountpoint[PATH_MAX];
	char agent_socket[PATH_MAX];
	char socket_in_jail[PATH_MAX];
};

struct serve_hooks {
	/* These two are for a jailed view. It is mounted before the scan, and serves after it. */
	void (*mounted)(const struct view_access *access);

	/* Called after the scan. On false the guard ends, and there was no run. */
	bool (*is_wanted)(void);

	/* Called once requests are being served. A failure ends the view. */
	int (*ready)(const struct view_access *access, void *context);
	void *context;
	int stop_fd; /* ends the view when it is readable; may be negative */
};

/* Serves until the mount goes, STOP_FD is readable, or SIGTERM, SIGINT or SIGHUP arrives. */
int serve_view(const struct view_plan *plan, const struct serve_hooks *hooks, struct error *error);
