/* A guard's process, from its scan of the workspace to its last commit. */
#pragma once

#include <limits.h>

#include "shared/base/error.h"
#include "shared/config/config.h"

struct view_plan {
	const struct config *config;
	const char *command;	/* for the audit */
	const char *mountpoint; /* prepared; NULL for a private view */
};

struct view_access {
	int root_fd; /* of a private view; else negative */
	char control_socket[PATH_MAX];
};

struct serve_hooks {
	/* Called once requests are being served. A failure ends the view. */
	int (*ready)(const struct view_access *access, void *context);
	void *context;
	int stop_fd; /* ends the view when it is readable; may be negative */
};

/* Serves until the mount goes, STOP_FD is readable, or SIGTERM, SIGINT or SIGHUP arrives. */
int serve_view(const struct view_plan *plan, const struct serve_hooks *hooks, struct error *error);
