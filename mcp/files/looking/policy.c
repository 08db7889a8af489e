#include <fcntl.h>

#include "control/client.h"
#include "mcp/failure.h"
#include "mcp/files/toolset.h"
#include "mcp/workspace.h"

/* A refusal has the form of the error that the attempt would meet. */
static bool add_verdict(cJSON *result, const cJSON *explanation, const char *question)
{
	struct denial denial;

	if (!denial_from_json(json_member(json_member(explanation, question), "denial"), &denial))
		return cJSON_AddStringToObject(result, question, "allowed");

	auto_json cJSON *failure = failure_to_json(&denial, NULL);
	return cJSON_AddItemToObject(result, question,
				     cJSON_DetachItemFromObjectCaseSensitive(failure, "error"));
}

static bool add_limit(cJSON *result, const cJSON *explanation)
{
	const cJSON *limit = json_member(explanation, "maxFileSize");

	return !limit || cJSON_AddNumberToObject(result, limit->string, limit->valuedouble);
}

static bool is_missing(const struct call *call, const char *path)
{
	auto_close const int fd = workspace_open(call, path, O_PATH);

	return fd == -ENOENT || fd == -ENOTDIR;
}

static int explain_policy(struct call *call)
{
	auto_json cJSON *explanation = NULL;
	char path[PATH_MAX];

	int r = workspace_path(call, "path", path);
	if (r < 0)
		return r;

	r = control_explain(call->control, path, &explanation);
	if (r < 0)
		return call_fail_errno(call, r, path);

	/* What is hidden reads as missing, and its name is refused whether or not it is taken. */
	const bool missing = is_missing(call, path);
	auto_json cJSON *result = cJSON_CreateObject();
	const bool built =
		cJSON_AddStringToObject(result, "status", "success") &&
		cJSON_AddStringToObject(result, "path", workspace_show(call, path).text) &&
		(missing ? cJSON_AddStringToObject(result, "read", "missing") != NULL
			 : add_verdict(result, explanation, "read")) &&
		add_verdict(result, explanation, "write") &&
		(missing || add_limit(result, explanation));

	return built ? call_add_json(call, result) : -ENOMEM;
}

const struct tool tool_fs_explain_policy = {
	.name = "fs_explain_policy",
	.description = "Tell whether a path may be read and written, and if not, by which rule and "
		       "what would allow it.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = explain_policy,
};
