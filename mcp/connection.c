/* The methods of MCP, in one table, and how a request becomes a call for the pool. */
#include "mcp/connection.h"

#include "mcp/prompts.h"
#include "mcp/protocol/arguments.h"
#include "mcp/protocol/revision.h"
#include "mcp/resources.h"
#include "mcp/tools/team/receipts.h"
#include "mcp/watch/watches.h"
#include "shared/text/log.h"
#include "shared/text/text.h"

static_assert(2 * SESSIONS_MAX <= POOL_MAX_WORKERS, "calls that wait leave workers to others");

/* Fails the call, and tries again at the next, if the view cannot be had. */
static int open_view(struct mcp_connection *connection, struct call *call)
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

static bool can_elicit(const struct mcp_connection *connection, const struct rpc_request *request)
{
	if (revision_era(request) == ERA_HANDSHAKE)
		return connection->can_elicit;
	return elicitation_is_offered(revision_client_capabilities(request));
}

void connection_submit(struct mcp_connection *connection, struct call *call)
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

static bool add_capabilities(const struct mcp_connection *connection, cJSON *result)
{
	cJSON *capabilities = cJSON_AddObjectToObject(result, "capabilities");

	return cJSON_AddObjectToObject(capabilities, "tools") &&
	       cJSON_AddRawToObject(capabilities, "resources", "{\"subscribe\":true}") &&
	       (!prompts_are_offered(connection) ||
		cJSON_AddObjectToObject(capabilities, "prompts"));
}

static void initialize(struct mcp_connection *connection, const struct rpc_request *request)
{
	const struct revision *revision =
		revision_negotiate(json_string(request->params, "protocolVersion") ?: "");
	auto_json cJSON *result = cJSON_CreateObject();
	const bool built = cJSON_AddStringToObject(result, "protocolVersion", revision->date) &&
			   add_capabilities(connection, result) &&
			   revision_add_server_info(result, "serverInfo");

	connection->takes_batches = revision->has_batches;
	connection->can_elicit =
		revision->has_elicitation &&
		elicitation_is_offered(json_member(request->params, "capabilities"));
	revision_reply(request, built ? result : NULL);
}

static void discover(struct mcp_connection *connection, const struct rpc_request *request)
{
	auto_json cJSON *result = cJSON_CreateObject();
	const bool built = revision_add_supported(result, "supportedVersions") &&
			   add_capabilities(connection, result);

	revision_reply_cacheable(request, built ? result : NULL);
}

static void ping(UNUSED struct mcp_connection *connection, const struct rpc_request *request)
{
	auto_json cJSON *result = cJSON_CreateObject();

	revision_reply(request, result);
}

static void list_tools(struct mcp_connection *connection, const struct rpc_request *request)
{
	if (*(json_string(request->params, "cursor") ?: "")) {
		rpc_refuse(request, RPC_INVALID_PARAMS, NULL,
			   "Unknown cursor; leave it out, as all tools come at once.");
		return;
	}

	auto_json cJSON *result = catalog_list(connection->catalog, connection->config->read_only);
	revision_reply_cacheable(request, result);
}

/* A call without arguments gets an empty set. NULL when out of memory. */
static cJSON *arguments_of(cJSON *params)
{
	cJSON *arguments = cJSON_GetObjectItemCaseSensitive(params, "arguments");

	if (arguments && !cJSON_IsNull(arguments))
		return arguments;
	return cJSON_AddObjectToObject(params, "arguments");
}

static void call_tool(struct mcp_connection *connection, const struct rpc_request *request)
{
	const char *name = json_string(request->params, "name") ?: "";
	const struct catalog_entry *entry = catalog_find(connection->catalog, name);

	if (!entry) {
		rpc_refuse(request, RPC_INVALID_PARAMS, NULL,
			   "Unknown tool \"%.100s\"; tools/list gives the values of params.name.",
			   name);
		return;
	}

	struct call call = {
		.request = *request,
		.tool = entry->tool,
		.schema = entry->schema,
		.arguments = arguments_of(request->params),
		.reply = call_reply_as_tool,
	};
	if (call.arguments && arguments_keep_verbatim(call.schema, request, call.arguments) == 0)
		connection_submit(connection, &call);
	else
		rpc_reply(request, NULL);
}

static void cancel(struct mcp_connection *connection, const struct rpc_request *request)
{
	struct rpc_id id;

	if (rpc_id_read(json_member(request->params, "requestId"), &id)) {
		pool_cancel(connection->pool, &id);
		watches_cancel(connection->watches, &id);
		receipts_cancel(connection->receipts, connection->view, &id);
	}
}

static const struct method {
	const char *name;
	unsigned eras;
	bool is_notification;
	void (*handle)(struct mcp_connection *connection, const struct rpc_request *request);
} methods[] = {
	{ "initialize", ERA_HANDSHAKE, false, initialize },
	{ "ping", ERA_HANDSHAKE, false, ping },
	{ "server/discover", ERA_STATELESS, false, discover },
	{ "tools/list", ERA_HANDSHAKE | ERA_STATELESS, false, list_tools },
	{ "tools/call", ERA_HANDSHAKE | ERA_STATELESS, false, call_tool },
	{ "resources/list", ERA_HANDSHAKE | ERA_STATELESS, false, resources_list },
	{ "resources/templates/list", ERA_HANDSHAKE | ERA_STATELESS, false,
	  resources_list_templates },
	{ "resources/read", ERA_HANDSHAKE | ERA_STATELESS, false, resources_read },
	{ "resources/subscribe", ERA_HANDSHAKE, false, resources_subscribe },
	{ "resources/unsubscribe", ERA_HANDSHAKE, false, resources_unsubscribe },
	{ "subscriptions/listen", ERA_STATELESS, false, resources_listen },
	{ "prompts/list", ERA_HANDSHAKE | ERA_STATELESS, false, prompts_list },
	{ "prompts/get", ERA_HANDSHAKE | ERA_STATELESS, false, prompts_get },
	{ "notifications/cancelled", ERA_HANDSHAKE | ERA_STATELESS, true, cancel },
};

static void dispatch(void *context, const struct rpc_request *request)
{
	if (!request->is_notification && !revision_admit(request))
		return;

	for (const struct method *method = methods; method < methods + COUNT_OF(methods);
	     method++) {
		if (text_equal(method->name, request->method) &&
		    method->is_notification == request->is_notification &&
		    (method->eras & revision_era(request))) {
			method->handle(context, request);
			return;
		}
	}
	rpc_refuse(request, RPC_METHOD_NOT_FOUND, NULL, "Unknown method \"%.100s\".",
		   request->method);
}

static void take_response(void *context, const cJSON *response)
{
	const struct mcp_connection *connection = context;
	const cJSON *id = json_member(response, "id");

	if (cJSON_IsNumber(id) && id->valueint > 0)
		pool_answer(connection->pool, (unsigned)id->valueint,
			    elicitation_read_response(response));
}

void connection_receive(void *context, const struct input_line *line)
{
	struct mcp_connection *connection = context;
	const struct rpc_receiver receiver = {
		.output = connection->output,
		.takes_batches = connection->takes_batches,
		.handle = dispatch,
		.handle_response = take_response,
		.context = connection,
	};

	rpc_receive(&receiver, line);
}
