/* A resource that refers to a file holds only its path. Each agent opens that in its own view. */
#include "mcp/files/reading/excerpt.h"
#include "mcp/team/relay.h"
#include "mcp/team/toolset.h"
#include "mcp/workspace.h"
#include "team/limits.h"

static int read_source(struct call *call, const char *given, char ret_path[static PATH_MAX],
		       struct excerpt *ret_whole)
{
	struct stat status;

	int r = workspace_path_of(call, given, ret_path);
	if (r < 0)
		return r;

	auto_close const int fd = workspace_open_file(call, ret_path, &status);
	if (fd < 0)
		return fd;
	if (status.st_size > TEAM_MAX_BODY_BYTES)
		return call_fail(
			call, "RESOURCE_TOO_LARGE",
			"pass its path in a message, to be read in parts with read_text_file",
			"%s has %jd bytes, and a resource may have %d", ret_path,
			(intmax_t)status.st_size, TEAM_MAX_BODY_BYTES);

	*ret_whole =
		(struct excerpt){ .room = TEAM_MAX_BODY_BYTES, .lines_wanted = EXCERPT_ALL_LINES };
	r = excerpt_read(ret_whole, fd, status.st_size);
	return r < 0 ? call_fail_errno(call, r, ret_path)
		     : excerpt_check(ret_whole, call, ret_path, fd);
}

static bool set_size(cJSON *object, const struct excerpt *whole)
{
	cJSON_DeleteItemFromObjectCaseSensitive(object, "size_bytes");
	return cJSON_AddNumberToObject(object, "size_bytes", (double)whole->length);
}

/* The path is made absolute, so that it never means another file in another workspace. */
static int store_resource(struct call *call)
{
	const char *given = call_string(call, "source_path");
	auto_excerpt struct excerpt whole = { 0 };
	char path[PATH_MAX];

	if (!given)
		return relay(call);

	const int r = read_source(call, given, path, &whole);
	if (r < 0)
		return r;

	cJSON_DeleteItemFromObjectCaseSensitive(call->arguments, "source_path");
	const bool built = cJSON_AddStringToObject(call->arguments, "source_path",
						   workspace_show(call, path).text) &&
			   set_size(call->arguments, &whole);
	return built ? relay(call) : -ENOMEM;
}

static int add_source(struct call *call, cJSON *result)
{
	cJSON *manifest = cJSON_GetObjectItemCaseSensitive(result, "manifest");
	const char *source = json_string(manifest, "source_path");
	auto_excerpt struct excerpt whole = { 0 };
	char path[PATH_MAX];

	if (!source)
		return 0;

	const int r = read_source(call, source, path, &whole);
	if (r < 0)
		return r;
	return set_size(manifest, &whole) && cJSON_AddStringToObject(result, "content", whole.text)
		       ? 0
		       : -ENOMEM;
}

static int get_resource(struct call *call)
{
	auto_free char *text = NULL;
	auto_json cJSON *result = NULL;
	struct error ignored;

	const int r = relay_for_result(call, &text);
	if (r < 0 || !text)
		return r;
	return json_parse(text, strlen(text), &result, &ignored) ?: add_source(call, result)
								 ?: call_add_json(call, result);
}

const struct tool tool_store_resource = {
	.name = "store_resource",
	.description =
		"Share a text (content) or a file (source_path) with a project, up to 1 MiB. A new "
		"resource needs permissions, which never change; an update needs the current etag.",
	.effect = TOOL_OVERWRITES,
	.is_talk = true,
	.run = store_resource,
};

const struct tool tool_get_resource = {
	.name = "get_resource",
	.description = "Get a resource's manifest, with its etag, and its content. Can wait for it "
		       "to be created.",
	.effect = TOOL_READS,
	.is_talk = true,
	.run = get_resource,
};

const struct tool tool_list_resources = {
	.name = "list_resources",
	.description = "List the resources of a project that you may read.",
	.effect = TOOL_READS,
	.is_talk = true,
	.run = relay,
};

const struct tool tool_delete_resource = {
	.name = "delete_resource",
	.description = "Delete a resource that you created.",
	.effect = TOOL_OVERWRITES,
	.is_talk = true,
	.run = relay,
};
