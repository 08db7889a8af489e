/* Starts, cancels and ends the sessions and subscriptions of a server together. */
#include "mcp/watch/watches.h"

#include "shared/fs/inotify.h"

void watches_init(struct watches *watches, const struct workspace_view *view,
		  struct rpc_output *output)
{
	*watches = (struct watches){
		.hub = HUB_INIT(view),
		.sessions = SESSIONS_INIT(&watches->hub),
		.subscriptions = { .hub = &watches->hub, .output = output },
	};
}

void watches_release(struct watches *watches)
{
	hub_release(&watches->hub);
	sessions_release(&watches->sessions);
	subscriptions_release(&watches->subscriptions);
}

void watches_cancel(struct watches *watches, const struct rpc_id *request)
{
	sessions_cancel(&watches->sessions, request);
	subscriptions_cancel(&watches->subscriptions, request);
}

int watches_fail(struct call *call, int error)
{
	if (error == -EMFILE || error == -ENOSPC)
		return call_fail(call, "WATCH_LIMIT_EXCEEDED", "show this to the user", "%s",
				 inotify_advice(error));
	if (error == -EUSERS)
		return call_fail(call, "WATCH_LIMIT_EXCEEDED", "stop the watches of another server",
				 "too many servers watch through this view");
	return call_fail_errno(call, error, NULL);
}
