#include "mcp/resources/resources.h"

#include "mcp/failure.h"
#include "mcp/resources/media.h"
#include "mcp/resources/uri.h"
#include "mcp/revision.h"
#include "mcp/workspace.h"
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
void resources_list(UNUSED struct connection *connection, const struct rpc_request *request)
{
	reply_with_list(request, "resources", "[]");
}

void resources_list_templates(UNUSED struct connection *connection,
			      const struct rpc_request *request)
{
	reply_with_list(request, "resourceTemplates", TEMPLATES);
}

static const char *uri_of(const struct rpc_request *request)
{
	return json_string(request->params, "uri") ?: "";
}

void resources_submit(struct connection *connection, const struct rpc_request *request,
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

int resources_path(struct call *call, const char *uri, char ret_path[static PATH_MAX])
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

bool resources_refuse(const struct call *call)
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

	const int r = resources_path(call, uri, path) ?: media_read(call, path, &media);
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

void resources_read(struct connection *connection, const struct rpc_request *request)
{
	static const struct tool reading = {
		.name = "resources/read",
		.effect = TOOL_READS,
		.path_argument = "path",
		.run = read_resource,
	};

	resources_submit(connection, request, &reading, reply_with_contents);
}
