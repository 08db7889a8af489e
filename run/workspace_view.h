/*
 * The view through which a command itself reaches the workspace, as `mcp` and `check` do. It is
 * either joined, where the workspace lies in a view already, or a private one with its own guard:
 *
 *	workspace_view_join, and if that found none, workspace_view_spawn
 *	workspace_view_open, once it is needed
 *	workspace_view_close
 */
#pragma once

#include "fuse/view.h"
#include "jail/view_namespace.h"

struct workspace_view {
	const struct config *config;
	bool runs_programs; /* jails will be made from it; set before it is spawned or opened */
	bool is_joined;
	bool is_jailed; /* joined, and the view of the jail that we are in */

	/* These two are known once it is joined or open. */
	char control_socket[PATH_MAX];
	char folder[PATH_MAX]; /* where the workspace is in the view; "" unless joined */

	int root_fd; /* the workspace, opened with O_PATH; negative until the view is open */
	struct view_namespace view_namespace; /* with runs_programs; or why no jail can be made */

	bool is_spawned;
	struct view own;
};

#define WORKSPACE_VIEW_INIT                                    \
	{                                                      \
		.root_fd = -EBADF, .view_namespace.fd = -EBADF \
	}

enum join_scope {
	JOIN_ANY_VIEW,
	JOIN_JAILED_VIEW,
};

/*
 * Joins the view in which the workspace lies, if there is one in SCOPE. In a jail, CONFIG takes on
 * the run's settings, since the person's files are out of reach there.
 */
int workspace_view_join(struct workspace_view *view, struct config *config, enum join_scope scope,
			struct error *error);

/* Forks the guard of a private view. Call it before any thread starts. COMMAND is for the audit. */
int workspace_view_spawn(struct workspace_view *view, const char *command, struct error *error);

/* Makes the view usable, unless it is. After a failure it may be called again. */
int workspace_view_open(struct workspace_view *view, struct error *error);

/* Returns a new connection to the guard, on which paths are relative to the workspace. */
int workspace_view_connect(const struct workspace_view *view, struct error *error);

/* Returns once a private view's audit is in SQLite. Close all else that is open in it first. */
int workspace_view_close(struct workspace_view *view, struct error *error);
