/* The MCP server, on standard input and output. */
#pragma once

#include "mcp/toolsets.h"
#include "run/workspace_view.h"

/*
 * Serves until the input ends or SIGTERM, SIGINT or SIGHUP arrives. VIEW is joined or spawned, and
 * is opened only at the first tool call, since clients probe with a throwaway process.
 *
 * On return every call has ended, and the view can be closed. Those signals and SIGPIPE stay
 * blocked, so that they do not cut the caller's clean-up short.
 */
int mcp_serve(struct workspace_view *view, toolset_choice choice, struct error *error);
