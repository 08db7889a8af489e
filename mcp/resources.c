/* The methods that list, read and subscribe to resources. */
#include "mcp/resources.h"

#include <fcntl.h>

#include "control/client.h"
#include "mcp/protocol/revision.h"
#include "mcp/protocol/uri.h"
#include "mcp/tools/call.h"
#include "mcp/tools/media.h"
#include "mcp/tools/workspace.h"
#include "mcp/watch/watches.h"
#include "shared/text/text.h"

#define TEMPLATES                                                 \
	"[{\"uriTemplate\":\"file://{+path}\",\"name\":\"file\"," \
	"\"description\":\"A file in the workspace, by its absolute path\"}]"

static void reply_with_list(const struct rpc_request *request, const char *key, const char *list)
{
	auto_json cJSON *result = cJSON_CreateObject();

	revision_reply_cacheable(request, cJSON_AddRawToObject(result, key, list) ? result : NULL);
}

/* Clients ask at every start, which is no reason to mount and walk the workspace. */
void resources_list(UNUSED struct mcp_connection *connection, const struct rpc_request *request)
{
	reply_with_list(request, "resources", "[]");
}

void resources_list_templates(UNUSED struct mcp_connection *connection,
			      const struct rpc_request *request)
{
	reply_with_list(request, "resourceTemplates", TEMPLATES);
}

static const char *uri_of(const struct rpc_request *request)
{
	return json_string(request->params, "uri") ?: "";
}

/*
 * Runs WORK, a tool that is named after the method, for the resource in params.uri. Its handler
 * starts with resources_path, and REPLY with resources_refuse.
 */
static void resources_submit(struct mcp_connection *connection, const struct rpc_request *request,
			     const struct tool *work, void (*reply)(const struct call *call))
{
	char path[PATH_MAX];

	if (!request->params) {
		rpc_refuse(request, RPC_INVALID_PARAMS, NULL, "params.uri is missing.");
		return;
	}

	/* The request owns the arguments, which are there for the audit to show the path. */
	struct call call = {
		.request = *request,
		.tool = work,
		.arguments = cJSON_AddObjectToObject(request->params, "arguments"),
		.reply = reply,
	};
	if (call.arguments && (uri_to_path(uri_of(request), path) < 0 ||
			       json_add_escaped(call.arguments, work->path_argument, path)))
		connection_submit(connection, &call);
	else
		rpc_reply(request, NULL);
}

/* The workspace path that URI names. Fails the call if it names none. */
static int resources_path(struct call *call, const char *uri, char ret_path[static PATH_MAX])
{
	char escaped[TEXT_ESCAPED_SIZE(PATH_MAX)];

	const int r = uri_to_path(uri, ret_path);
	if (r == -EINVAL)
		return call_fail(call, "VALIDATION_ERROR",
				 "write file:// and then an absolute path, percent-encoded",
				 "\"%.200s\" is not the URI of a file on this machine", uri);
	if (r < 0)
		return call_fail_errno(call, r, NULL);
	return workspace_path_of(call, text_escape(ret_path, escaped, sizeof(escaped)), ret_path);
}

static enum rpc_error_code code_of(const struct call *call)
{
	static const struct {
		const char *failure;
		enum rpc_error_code code;
	} codes[] = {
		{ "RATE_LIMIT_EXCEEDED", RPC_BUSY },
		{ "AUDIT_UNAVAILABLE", RPC_INTERNAL_ERROR },
		{ "FILESYSTEM_ERROR", RPC_INTERNAL_ERROR },
		{ "GUARD_UNAVAILABLE", RPC_INTERNAL_ERROR },
		{ "INTERNAL_ERROR", RPC_INTERNAL_ERROR },
	};

	for (size_t i = 0; i < COUNT_OF(codes); i++)
		if (text_equal(codes[i].failure, call->failure.code))
			return codes[i].code;
	return RPC_INVALID_PARAMS;
}

/* If the call has failed, says so with an error of the protocol, and returns true. */
static bool resources_refuse(const struct call *call)
{
	const struct rpc_request *request = &call->request;
	enum rpc_error_code code = code_of(call);
	char reason[sizeof(call->failure.reason)];

	if (!*call->failure.code)
		return false;

	/* Stateless clients know a missing resource by the URI in the data. */
	auto_json cJSON *data = failure_to_json(&call->failure, call->details);
	if (text_equal(call->failure.code, "FILE_NOT_FOUND")) {
		cJSON_AddStringToObject(data, "uri", uri_of(request));
		code = revision_era(request) == ERA_HANDSHAKE ? RPC_RESOURCE_NOT_FOUND : code;
	}
	text_copy(reason, sizeof(reason), call->failure.reason);
	rpc_refuse(request, code, data, "%s; %s.", text_unescape(reason), call->failure.remedy);
	return true;
}

static bool add_contents(cJSON *item, const struct media *media)
{
	if (media_is_text(media))
		return cJSON_AddStringToObject(item, "mimeType", media->type ?: "text/plain") &&
		       cJSON_AddStringToObject(item, "text", media->bytes);
	return cJSON_AddStringToObject(item, "mimeType", media->type ?: MEDIA_TYPE_UNKNOWN) &&
	       media_add_base64(item, "blob", media);
}

static int read_resource(struct call *call)
{
	const char *uri = uri_of(&call->request);
	auto_media struct media media = { 0 };
	char path[PATH_MAX];

	int r = resources_path(call, uri, path);
	if (r < 0)
		return r;
	r = media_read(call, path, &media);
	if (r < 0)
		return r;

	call->content = cJSON_CreateObject();
	return cJSON_AddStringToObject(call->content, "uri", uri) &&
			       add_contents(call->content, &media)
		       ? 0
		       : -ENOMEM;
}

static void reply_with_contents(const struct call *call)
{
	if (resources_refuse(call))
		return;

	auto_json cJSON *result = cJSON_CreateObject();
	cJSON *contents = cJSON_AddArrayToObject(result, "contents");
	const bool built = cJSON_AddItemReferenceToArray(contents, call->content);

	revision_reply_cacheable(&call->request, built ? result : NULL);
}

void resources_read(struct mcp_connection *connection, const struct rpc_request *request)
{
	static const struct tool reading = {
		.name = "resources/read",
		.effect = TOOL_READS,
		.path_argument = "path",
		.run = read_resource,
	};

	resources_submit(connection, request, &reading, reply_with_contents);
}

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
		r = require_file_or_nothing(call, path);
	if (r == 0)
		r = control_check(call->control, ret_resource->target, false, &denial);
	if (r > 0)
		return call_deny(call, &denial, path);
	return r < 0 ? call_fail_errno(call, r, path) : 0;
}

static int add_subscription(struct call *call, const char *uri, const struct resource *resource,
			    const struct rpc_id *listen)
{
	ASSERT_HELD(&call->watches->hub.lock);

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
	return add_subscription(call, uri, &resource, NULL);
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

void resources_subscribe(struct mcp_connection *connection, const struct rpc_request *request)
{
	static const struct tool subscribing = {
		.name = "resources/subscribe",
		.effect = TOOL_READS,
		.path_argument = "path",
		.run = subscribe,
	};

	resources_submit(connection, request, &subscribing, reply_to_subscribe);
}

void resources_unsubscribe(struct mcp_connection *connection, const struct rpc_request *request)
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
	const int r = add_subscription(call, uri, &resource, &call->request.id);
	if (r < 0)
		return r;
	return cJSON_AddItemToArray(honoured, cJSON_CreateString(uri)) ? 0 : -ENOMEM;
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
	cJSON_ArrayForEach(uri, uris_of(&call->request)) {
		if (r < 0)
			break;
		r = call->cancelled ? -ECANCELED : listen_to(call, uri->valuestring, honoured);
	}
	if (r == 0)
		r = acknowledge(&call->request, honoured);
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

void resources_listen(struct mcp_connection *connection, const struct rpc_request *request)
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
