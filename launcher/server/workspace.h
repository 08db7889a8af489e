/*
 * The workspace of a launched server, and where its audit goes. With --workspace it gets a guarded
 * view, and is recorded in that workspace's audit. Without, it sees no workspace, and the audit is
 * filed under the launcher's own folder.
 */
#pragma once

#include "launcher/server/audit.h"
#include "run/views.h"

struct workspace_request {
	const char *named; /* the value of --workspace, or NULL */
	struct run_request views;
	/* Loads the settings for a launch that has no view of its own. */
	int (*load_own_config)(const void *context, struct config **ret_config,
			       struct error *error);
	const void *context;
};

/* Starts zeroed. */
struct server_workspace {
	struct run_views views;
	struct config *own;	  /* the settings if we have no view of our own; else NULL */
	const char *path;	  /* NULL for none */
	char enclosing[PATH_MAX]; /* within a jail, the workspace in that jail's view */
};

/* Loads and checks the settings. Nothing is started yet. */
int server_workspace_load(struct server_workspace *workspace,
			  const struct workspace_request *request, struct error *error);

/* Starts the guards, before any thread. The agent is NAME, unless the person chose one. */
int server_workspace_start(struct server_workspace *workspace, const char *name,
			   struct error *error);

/* Keeps a jail from the launcher's files and wardfs's, and from the workspace but for its view. */
void server_workspace_guard(const struct server_workspace *workspace, struct layout *layout);

/* As jail_open, and then opens the audit's database. RET_JAIL may be set on failure too. */
int server_workspace_open_jail(struct server_workspace *workspace, struct jail_spec *spec,
			       struct launch_audit *audit, struct jail **ret_jail,
			       struct error *error);

/* Opens a database, if it can, for a launch that failed before its audit had one. */
void server_workspace_open_audit(struct server_workspace *workspace,
				 const struct workspace_request *request,
				 struct launch_audit *audit);

void server_workspace_release(struct server_workspace *workspace);
