#include "mcp/failure.h"

#include "shared/text/text.h"

/* A missing reason is the errno's description. */
static const struct wording {
	int errno_values[4];
	const char *code;
	const char *rule;
	const char *reason;
	const char *remedy;
} wordings[] = {
	{
		.errno_values = { ENOENT },
		.code = "FILE_NOT_FOUND",
		.remedy = "check the name with list_directory",
	},
	{
		.errno_values = { EEXIST },
		.code = "FILE_EXISTS",
		.remedy = "choose another name, or first move or delete what is there",
	},
	{
		.errno_values = { ENOTDIR },
		.code = "NOT_A_DIRECTORY",
		.remedy = "the path uses a file as a directory; check it with list_directory",
	},
	{
		.errno_values = { EISDIR },
		.code = "NOT_A_FILE",
		.remedy = "name a file; list_directory shows what a directory holds",
	},
	{
		.errno_values = { ENXIO },
		.code = "NOT_A_FILE",
		.reason = "Is a pipe, socket or device",
		.remedy = "name a regular file",
	},
	{
		.errno_values = { EACCES, EPERM, EROFS },
		.code = "PERMISSION_DENIED",
		.remedy = "ask the user to change the permissions of the file or its directory",
	},
	{
		.errno_values = { EXDEV },
		.code = "SYMLINK_ESCAPE",
		.rule = "symlink-escape",
		.reason = "a symbolic link on this path leads out of the workspace",
		.remedy = "ask the user to copy what the link points to into the workspace",
	},
	{
		.errno_values = { ELOOP },
		.code = "SYMLINK_LOOP",
		.remedy = "repair the symbolic links on this path, or name their target",
	},
	{
		.errno_values = { ENAMETOOLONG },
		.code = "VALIDATION_ERROR",
		.remedy = "keep a name within 255 bytes, and a path within 4095",
	},
	{
		.errno_values = { ENOSPC, EDQUOT },
		.code = "DISK_FULL",
		.remedy = "free some space, then try again",
	},
	{
		.errno_values = { ECANCELED },
		.code = "CANCELLED",
		.remedy = "call again if the result is still wanted",
	},
	{
		.errno_values = { ENOMEM },
		.code = "INTERNAL_ERROR",
		.remedy = "try again, with fewer calls at once",
	},
	{
		.errno_values = { ENOTCONN, ECONNABORTED, ECONNRESET },
		.code = "GUARD_UNAVAILABLE",
		.reason = "the guard has stopped, and no file is reachable without it",
		.remedy = "restart the MCP server, then check whether the last change took effect",
	},
};

static const struct wording *wording_of(int errno_value)
{
	static const struct wording other = {
		.code = "FILESYSTEM_ERROR",
		.remedy = "try again; if it persists, tell the user",
	};

	for (size_t i = 0; i < COUNT_OF(wordings); i++)
		for (const int *value = wordings[i].errno_values; *value; value++)
			if (*value == errno_value)
				return &wordings[i];
	return &other;
}

struct denial failure_from_errno(int error)
{
	const struct wording *wording = wording_of(-error);
	const char *reason = wording->reason ?: strerrordesc_np(-error);
	struct denial failure = { 0 };

	text_copy(failure.code, sizeof(failure.code), wording->code);
	text_copy(failure.rule, sizeof(failure.rule), wording->rule ?: "");
	text_copy(failure.reason, sizeof(failure.reason), reason ?: "Unknown error");
	text_copy(failure.remedy, sizeof(failure.remedy), wording->remedy);
	return failure;
}

/* Leaves out an empty TEXT. It is escaped anew, since it may have been cut inside a character. */
static bool add_text(cJSON *object, const char *key, const char *text)
{
	char bytes[sizeof(struct denial)];

	text_copy(bytes, sizeof(bytes), text);
	return !*text || json_add_escaped(object, key, text_unescape(bytes));
}

cJSON *failure_to_json(const struct denial *failure, const cJSON *more_details)
{
	auto_json cJSON *json = cJSON_CreateObject();
	cJSON *error = cJSON_AddObjectToObject(json, "error");
	cJSON *detail;

	if (!add_text(error, "code", failure->code) || !add_text(error, "message", failure->reason))
		return NULL;

	cJSON *details = cJSON_AddObjectToObject(error, "details");
	if (!add_text(details, "rule", failure->rule) ||
	    !add_text(details, "source", failure->source) ||
	    !add_text(details, "remediation", failure->remedy))
		return NULL;

	cJSON_ArrayForEach(detail, more_details)
		if (!cJSON_AddItemReferenceToObject(details, detail->string, detail))
			return NULL;
	return take_ptr(&json);
}
