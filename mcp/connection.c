#include "mcp/connection.h"

#include "mcp/revision.h"
#include "shared/text/log.h"

/* Fails the call, and tries again at the next, if the view cannot be had. */
static int open_view(struct connection *connection, struct call *call)
{
	struct error error;

	if (workspace_view_open(connection->view, &error) < 0) {
		log_line("%s", error.message);
		return call_fail(call, "GUARD_UNAVAILABLE",
				 "show this to the user; no file is reachable until it is fixed",
				 "%s", error.message);
	}
	return 0;
}

static bool can_elicit(const struct connection *connection, const struct rpc_request *request)
{
	if (revision_era(request) == ERA_HANDSHAKE)
		return connection->can_elicit;
	return elicitation_is_offered(revision_client_capabilities(request));
}

void connection_submit(struct connection *connection, struct call *call)
{
	if (open_view(connection, call) < 0) {
		call->reply(call);
		return;
	}
	call->config = connection->config;
	call->checks = connection->checks;
	call->watches = connection->watches;
	call->receipts = connection->receipts;
	call->confirmation.tokens = connection->tokens;
	call->confirmation.can_elicit = can_elicit(connection, &call->request);
	call->root_fd = connection->view->root_fd;

	const int r = pool_submit(connection->pool, call);
	if (r == -EBUSY)
		rpc_refuse(&call->request, RPC_BUSY, NULL,
			   "At most %d calls, of %zu MiB together, can be in progress; wait for "
			   "some answers, then send this again.",
			   POOL_MAX_CALLS, POOL_MAX_BYTES / MIB);
	else if (r < 0)
		rpc_refuse(&call->request, RPC_INTERNAL_ERROR, NULL,
			   "Cannot start the call: %s; try again.", strerrordesc_np(-r));
}
