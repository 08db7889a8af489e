/* Negotiates the protocol's revision, and adds to each reply what its era requires. */
#include "mcp/protocol/revision.h"

#include "shared/text/text.h"

#define META_VERSION "io.modelcontextprotocol/protocolVersion"
#define META_CAPABILITIES "io.modelcontextprotocol/clientCapabilities"
#define META_SERVER "io.modelcontextprotocol/serverInfo"

/* Newest first. */
static const struct revision handshake_revisions[] = {
	{ .date = "2025-11-25", .has_elicitation = true },
	{ .date = "2025-06-18", .has_elicitation = true },
	{ .date = "2025-03-26", .has_batches = true },
	{ .date = "2024-11-05" },
};

const struct revision *revision_negotiate(const char *date)
{
	for (size_t i = 0; i < COUNT_OF(handshake_revisions); i++)
		if (text_equal(date, handshake_revisions[i].date))
			return &handshake_revisions[i];
	return &handshake_revisions[0];
}

enum era revision_era(const struct rpc_request *request)
{
	const cJSON *meta = json_member(request->params, "_meta");

	if (json_member(meta, META_VERSION) || text_equal(request->method, "server/discover"))
		return ERA_STATELESS;
	return ERA_HANDSHAKE;
}

const cJSON *revision_client_capabilities(const struct rpc_request *request)
{
	return json_member(json_member(request->params, "_meta"), META_CAPABILITIES);
}

bool revision_add_server_info(cJSON *object, const char *key)
{
	return cJSON_AddRawToObject(object, key,
				    "{\"name\":\"wardfs\",\"version\":\"" WARDFS_VERSION "\"}");
}

bool revision_add_supported(cJSON *object, const char *key)
{
	return cJSON_AddRawToObject(object, key, "[\"" REVISION_STATELESS "\"]");
}

static void refuse_version(const struct rpc_request *request, const char *version)
{
	auto_json cJSON *data = cJSON_CreateObject();
	const bool built = revision_add_supported(data, "supported") &&
			   json_add_escaped(data, "requested", version);

	rpc_refuse(request, RPC_UNSUPPORTED_VERSION, built ? data : NULL,
		   "Unsupported protocol version; use " REVISION_STATELESS
		   ", or begin with initialize for an earlier one.");
}

bool revision_admit(const struct rpc_request *request)
{
	const cJSON *meta = json_member(request->params, "_meta");
	const char *version = json_string(meta, META_VERSION);

	if (revision_era(request) == ERA_HANDSHAKE)
		return true;

	if (version && !text_equal(version, REVISION_STATELESS)) {
		refuse_version(request, version);
		return false;
	}
	if (!version || !cJSON_IsObject(revision_client_capabilities(request))) {
		rpc_refuse(request, RPC_INVALID_PARAMS, NULL,
			   "params._meta needs the string " META_VERSION
			   " and the object " META_CAPABILITIES ".");
		return false;
	}
	return true;
}

static void reply(const struct rpc_request *request, const char *type, cJSON *result)
{
	const bool built =
		revision_era(request) == ERA_HANDSHAKE ||
		(cJSON_AddStringToObject(result, "resultType", type) &&
		 revision_add_server_info(cJSON_AddObjectToObject(result, "_meta"), META_SERVER));

	rpc_reply(request, built ? result : NULL);
}

void revision_reply(const struct rpc_request *request, cJSON *result)
{
	reply(request, "complete", result);
}

void revision_reply_unfinished(const struct rpc_request *request, cJSON *result)
{
	reply(request, "input_required", result);
}

void revision_reply_cacheable(const struct rpc_request *request, cJSON *result)
{
	const bool built = revision_era(request) == ERA_HANDSHAKE ||
			   (cJSON_AddNumberToObject(result, "ttlMs", 0) &&
			    cJSON_AddStringToObject(result, "cacheScope", "private"));

	revision_reply(request, built ? result : NULL);
}
