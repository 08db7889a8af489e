/* All that one server watches for its client. */
#pragma once

#include "mcp/watch/sessions.h"
#include "mcp/watch/subscriptions.h"

struct watches {
	struct watch_hub hub;
	struct watch_sessions sessions;
	struct subscriptions subscriptions;
};

/* Starts nothing yet, so VIEW need not be open. */
void watches_init(struct watches *watches, const struct workspace_view *view,
		  struct rpc_output *output);

/* No call may be running. */
void watches_release(struct watches *watches);

/* To follow pool_cancel. */
void watches_cancel(struct watches *watches, const struct rpc_id *request);

/* Fails the call because hub_add gave ERROR. */
int watches_fail(struct call *call, int error);
