/*
 * Where a launched server works and is audited. With --workspace that is a guarded view, and the
 * workspace's audit. Without, it sees none, and the audit is filed under the launcher's own folder.
 */
#pragma once

#include "cli/command.h"
#include "launcher/audit/logbook.h"
#include "run/views.h"

/* Starts zeroed. */
struct venue {
	struct run_views views;
	struct config *own;	  /* NULL unless there is no view of our own */
	const char *workspace;	  /* NULL for none */
	char enclosing[PATH_MAX]; /* within a jail, the workspace in that jail's view */
};

int venue_load(struct venue *venue, const struct invocation *invocation, struct error *error);

/* Starts the guards, before any thread. The agent is NAME, unless the person chose one. */
int venue_start(struct venue *venue, const char *name, struct error *error);

/* Keeps a jail from the launcher's files and wardfs's, and from the workspace but for its view. */
void venue_guard(const struct venue *venue, struct layout *layout);

/* As jail_open, and then the logbook has its database. RET_JAIL may be set on failure too. */
int venue_open_jail(struct venue *venue, struct jail_spec *spec, struct logbook *logbook,
		    struct jail **ret_jail, struct error *error);

/* For a launch that failed before its logbook had a database. */
void venue_open_logbook(struct venue *venue, const struct invocation *invocation,
			struct logbook *logbook);

void venue_release(struct venue *venue);
