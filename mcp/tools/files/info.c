/* The tools list_allowed_directories, get_file_info and fs_explain_policy. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>

#include "control/client.h"
#include "mcp/tools/call.h"
#include "mcp/tools/workspace.h"
#include "shared/text/text.h"

static int list_allowed_directories(struct call *call)
{
	char root[TEXT_ESCAPED_SIZE(PATH_MAX)];

	return call_add_format(call, "Allowed directories:\n%s",
			       text_escape(call->config->workspace_root, root, sizeof(root)));
}

const struct tool tool_list_allowed_directories = {
	.name = "list_allowed_directories",
	.description =
		"Show the workspace's path. The other tools take paths under it, absolute or "
		"relative, without \"..\".",
	.effect = TOOL_READS,
	.run = list_allowed_directories,
};

struct date {
	char text[64];
};

static const struct date unknown_date = { "unknown" };

/* As JavaScript prints one, but for the zone's short name. */
static struct date format_date(time_t seconds)
{
	struct date date;
	struct tm local;

	return localtime_r(&seconds, &local) && strftime(date.text, sizeof(date.text),
							 "%a %b %d %Y %T GMT%z (%Z)", &local)
		       ? date
		       : unknown_date;
}

/* FUSE does not carry a file's time of birth. */
static struct date birth_of(const struct call *call, const char *path)
{
	char resolved[PATH_MAX];
	time_t seconds;

	if (workspace_resolve(call, path, resolved) < 0 ||
	    control_birth(call->control, resolved, &seconds) < 0)
		return unknown_date;
	return format_date(seconds);
}

static const char *format_bool(bool value)
{
	return value ? "true" : "false";
}

static int get_file_info(struct call *call)
{
	char path[PATH_MAX];
	struct stat status;

	int r = workspace_path(call, "path", path);
	if (r < 0)
		return r;

	r = workspace_stat(call, path, &status);
	if (r < 0)
		return call_fail_errno(call, r, path);

	return call_add_format(call,
			       "size: %" PRId64 "\ncreated: %s\nmodified: %s\naccessed: %s\n"
			       "isDirectory: %s\nisFile: %s\npermissions: %03o\nhardLinks: %ju",
			       status.st_size, birth_of(call, path).text,
			       format_date(status.st_mtime).text, format_date(status.st_atime).text,
			       format_bool(S_ISDIR(status.st_mode)),
			       format_bool(S_ISREG(status.st_mode)), status.st_mode & ACCESSPERMS,
			       (uintmax_t)status.st_nlink);
}

const struct tool tool_get_file_info = {
	.name = "get_file_info",
	.description = "Show a path's size, times, type, permissions and number of hard links.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = get_file_info,
};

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
	const bool built = cJSON_AddStringToObject(result, "status", "success") &&
			   workspace_add_path(call, result, "path", path) &&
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
