/* The MCP server, on standard input and output. */
#pragma once

#include <limits.h>

#include "jail/tree/view_namespace.h"
#include "mcp/toolsets.h"
#include "shared/base/error.h"
#include "shared/config/config.h"

/* The server's only ways to the workspace. */
struct mcp_view {
	int root_fd; /* the workspace in the mount, opened with O_PATH */
	char control_socket[PATH_MAX];
	char folder[PATH_MAX];		      /* where ROOT_FD is in the view; "" but in a jail */
	struct view_namespace view_namespace; /* open only for the "checks" toolset */
};

struct mcp_view_source {
	/*
	 * Called at the first tool call, since clients probe with a throwaway process, and after a
	 * failure at the next.
	 */
	int (*open)(void *context, struct mcp_view *ret_view, struct error *error);
	void *context;
};

/*
 * Serves until the input ends or SIGTERM, SIGINT or SIGHUP arrives. On return every call has ended
 * and every descriptor into the view is closed. Those signals and SIGPIPE stay blocked, so that
 * they do not cut the caller's clean-up short.
 */
int mcp_serve(const struct config *config, toolset_choice choice,
	      const struct mcp_view_source *source, struct error *error);
