/*
 * A launch from start to end: get the package, decide its grants, build its jail, relay its
 * streams, and audit all of that.
 */
#pragma once

#include "launcher/grants/grants.h"
#include "launcher/server/workspace.h"

struct launch_request {
	const struct launcher_settings *settings;
	const char *name; /* for messages and the audit, until a package gives its own */
	char *const
		*command; /* an installed server's words, ending with NULL; NULL for a package */
	const char *reference;		/* the package, as it was typed */
	struct package_request package; /* but for its reference */
	struct grant_options options;
	struct workspace_request workspace;
};

/*
 * Returns once the server has ended. Fails with the codes of launcher/failure.h, and audits the
 * failure. RET_SIGNAL is the signal that told us to end the server, or 0.
 */
int launch_run(const struct launch_request *request, int *ret_signal, struct error *error);

/* Audits a launch that failed before launch_run, as far as it can. The settings may be NULL. */
void launch_record_failure(const struct launch_request *request, int code, const char *message);
