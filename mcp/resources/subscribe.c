#include "mcp/resources/subscribe.h"

#include <fcntl.h>

#include "control/client.h"
#include "mcp/resources/resources.h"
#include "mcp/revision.h"
#include "mcp/watch/watches.h"
#include "mcp/workspace.h"

#define URIS "resourceSubscriptions"

struct resource {
	char path[PATH_MAX];
	char target[PATH_MAX];
};

static int require_file_or_nothing(const struct call *call, const char *path)
{
	struct stat status;
	const int r = workspace_stat(call, path, &status);

	if (r < 0)
		return r == -ENOENT ? 0 : r;
	return workspace_require_regular(&status);
}

/* What is hidden passes for missing, and its subscription never fires. */
static int find_resource(struct call *call, const char *uri, struct resource *ret_resource)
{
	const char *path = ret_resource->path;
	struct denial denial;

	int r = resources_path(call, uri, ret_resource->path);
	if (r < 0)
		return r;

	r = workspace_resolve(call, path, ret_resource->target);
	if (r == -ENOENT)
		strcpy(ret_resource->target, path);
	if (r == 0 || r == -ENOENT)
		r = require_file_or_nothing(call, path)
			    ?: control_check(call->control, ret_resource->target, false, &denial);
	if (r > 0)
		return call_deny(call, &denial, path);
	return r < 0 ? call_fail_errno(call, r, path) : 0;
}

/* Needs the hub's lock. */
static int add(struct call *call, const char *uri, const struct resource *resource,
	       const struct rpc_id *listen)
{
	const struct subscription_plan plan = { uri, resource->path, resource->target, listen };
	const int r = subscriptions_add(&call->watches->subscriptions, &plan);

	if (r == -EDQUOT)
		return call_fail(call, "WATCH_LIMIT_EXCEEDED",
				 "end some, or watch their folder with fs_watch_directory",
				 "there can be at most %d subscriptions", SUBSCRIPTIONS_MAX);
	return r < 0 ? watches_fail(call, r) : 0;
}

static int subscribe(struct call *call)
{
	const char *uri = json_string(call->request.params, "uri") ?: "";
	struct resource resource;

	const int r = find_resource(call, uri, &resource);
	if (r < 0)
		return r;

	HOLD(&call->watches->hub.lock);
	return add(call, uri, &resource, NULL);
}

static void reply_empty(const struct rpc_request *request)
{
	auto_json cJSON *result = cJSON_CreateObject();

	revision_reply(request, result);
}

static void reply_to_subscribe(const struct call *call)
{
	if (!resources_refuse(call))
		reply_empty(&call->request);
}

void resources_subscribe(struct connection *connection, const struct rpc_request *request)
{
	static const struct tool subscribing = {
		.name = "resources/subscribe",
		.effect = TOOL_READS,
		.path_argument = "path",
		.run = subscribe,
	};

	resources_submit(connection, request, &subscribing, reply_to_subscribe);
}

void resources_unsubscribe(struct connection *connection, const struct rpc_request *request)
{
	const char *uri = json_string(request->params, "uri");

	if (!uri) {
		rpc_refuse(request, RPC_INVALID_PARAMS, NULL, "params.uri is missing.");
		return;
	}

	HOLD(&connection->watches->hub.lock);
	subscriptions_remove(&connection->watches->subscriptions, NULL, uri);
	reply_empty(request);
}

static const cJSON *uris_of(const struct rpc_request *request)
{
	return json_member(json_member(request->params, "notifications"), URIS);
}

/* HONOURED is the list of URIs, or NULL. */
static int acknowledge(const struct rpc_request *request, cJSON *honoured)
{
	auto_json cJSON *params = subscription_params(&request->id);
	cJSON *filter = cJSON_AddObjectToObject(params, "notifications");

	if (!filter || (honoured && !cJSON_AddItemReferenceToObject(filter, URIS, honoured)))
		return -ENOMEM;
	rpc_notify(request, "notifications/subscriptions/acknowledged", params);
	return 0;
}

/* One that cannot be had is left out of the acknowledgement, which is how the client learns. */
static int listen_to(struct call *call, const char *uri, cJSON *honoured)
{
	struct resource resource;
	struct denial denial;

	if (find_resource(call, uri, &resource) < 0) {
		control_call_take_denial(call->control, &denial);
		call_clear(call);
		return 0;
	}
	return add(call, uri, &resource, &call->request.id)
		       ?: (cJSON_AddItemToArray(honoured, cJSON_CreateString(uri)) ? 0 : -ENOMEM);
}

/* All under the lock, so that no update can overtake the acknowledgement. */
static int start_listening(struct call *call)
{
	struct subscriptions *subscriptions = &call->watches->subscriptions;
	auto_json cJSON *honoured = cJSON_CreateArray();
	const cJSON *uri;
	int r = honoured ? 0 : -ENOMEM;
	HOLD(&subscriptions->hub->lock);

	subscriptions->has_listened = true;
	cJSON_ArrayForEach(uri, uris_of(&call->request))
		r = r
			    ?: (call->cancelled ? -ECANCELED
						: listen_to(call, uri->valuestring, honoured));
	r = r ?: acknowledge(&call->request, honoured);
	if (r < 0)
		subscriptions_remove(subscriptions, &call->request.id, NULL);
	return r;
}

static void reply_if_failed(const struct call *call)
{
	resources_refuse(call);
}

static bool is_list_of_uris(const cJSON *uris)
{
	const cJSON *uri;

	cJSON_ArrayForEach(uri, uris)
		if (!cJSON_IsString(uri))
			return false;
	return cJSON_IsArray(uris) && cJSON_GetArraySize(uris) <= SUBSCRIPTIONS_MAX;
}

void resources_listen(struct connection *connection, const struct rpc_request *request)
{
	static const struct tool listening = {
		.name = "subscriptions/listen",
		.effect = TOOL_READS,
		.run = start_listening,
	};
	const cJSON *uris = uris_of(request);
	struct call call = { .request = *request, .tool = &listening, .reply = reply_if_failed };

	if (!cJSON_IsObject(json_member(request->params, "notifications")))
		rpc_refuse(request, RPC_INVALID_PARAMS, NULL,
			   "params.notifications must be an object.");
	else if (uris && !is_list_of_uris(uris))
		rpc_refuse(request, RPC_INVALID_PARAMS, NULL,
			   URIS " must be an array of at most %d URIs.", SUBSCRIPTIONS_MAX);
	else if (uris && uris->child)
		connection_submit(connection, &call);
	else if (acknowledge(request, NULL) < 0) /* the lists never change */
		rpc_reply(request, NULL);
}
