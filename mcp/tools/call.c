/* A call's arguments, progress, result and failure, and how it waits. */
#include "mcp/tools/call.h"

#include <stdarg.h>

#include "control/client.h"
#include "mcp/protocol/revision.h"
#include "shared/base/clock.h"
#include "shared/fs/path.h"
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

bool failure_add_text(cJSON *object, const char *key, const char *text)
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

	if (!failure_add_text(error, "code", failure->code) ||
	    !failure_add_text(error, "message", failure->reason))
		return NULL;

	cJSON *details = cJSON_AddObjectToObject(error, "details");
	if (!failure_add_text(details, "rule", failure->rule) ||
	    !failure_add_text(details, "source", failure->source) ||
	    !failure_add_text(details, "remediation", failure->remedy))
		return NULL;

	cJSON_ArrayForEach(detail, more_details)
		if (!cJSON_AddItemReferenceToObject(details, detail->string, detail))
			return NULL;
	return take_ptr(&json);
}

#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)

const char *call_string(const struct call *call, const char *name)
{
	return json_string(call->arguments, name);
}

int64_t call_integer(const struct call *call, const char *name, int64_t fallback)
{
	const cJSON *value = json_member(call->arguments, name);

	return value ? (int64_t)value->valuedouble : fallback;
}

bool call_flag(const struct call *call, const char *name)
{
	return cJSON_IsTrue(json_member(call->arguments, name));
}

static void send_progress(const struct call *call, int64_t done, int64_t total)
{
	const cJSON *meta = json_member(call->request.params, "_meta");
	struct rpc_id token;

	if (!rpc_id_read(json_member(meta, "progressToken"), &token))
		return;

	auto_json cJSON *params = cJSON_CreateObject();
	if (cJSON_AddRawToObject(params, "progressToken", token.text) &&
	    cJSON_AddNumberToObject(params, "progress", (double)done) &&
	    cJSON_AddNumberToObject(params, "total", (double)total))
		rpc_notify(&call->request, "notifications/progress", params);
}

int call_progress(struct call *call, int64_t done, int64_t total)
{
	const int64_t now_ns = clock_monotonic_ns();

	if (call->cancelled)
		return -ECANCELED;
	if (now_ns < call->next_progress_ns)
		return 0;

	/* The first report only starts the clock, so that quick calls stay silent. */
	if (call->next_progress_ns && done > call->progress_sent && done < total) {
		send_progress(call, done, total);
		call->progress_sent = done;
	}
	call->next_progress_ns = now_ns + PROGRESS_INTERVAL_NS;
	return 0;
}

static cJSON *add_block(cJSON *content, const char *type)
{
	auto_json cJSON *block = cJSON_CreateObject();

	return cJSON_AddStringToObject(block, "type", type) && cJSON_AddItemToArray(content, block)
		       ? take_ptr(&block)
		       : NULL;
}

cJSON *call_add_block(struct call *call, const char *type)
{
	if (!call->content)
		call->content = cJSON_CreateArray();
	return add_block(call->content, type);
}

int call_add_text(struct call *call, const char *text)
{
	return cJSON_AddStringToObject(call_add_block(call, "text"), "text", text) ? 0 : -ENOMEM;
}

int call_add_json(struct call *call, const cJSON *value)
{
	auto_free char *text = cJSON_PrintUnformatted(value);

	return text ? call_add_text(call, text) : -ENOMEM;
}

int call_add_format(struct call *call, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	const int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0)
		return -ENOMEM;

	const int r = call_add_text(call, text);
	free(text);
	return r;
}

int call_fail(struct call *call, const char *code, const char *remedy, const char *format, ...)
{
	struct denial *failure = &call->failure;
	char reason[sizeof(failure->reason)];
	va_list arguments;

	*failure = (struct denial){ 0 };
	text_copy(failure->code, sizeof(failure->code), code);
	text_copy(failure->remedy, sizeof(failure->remedy), remedy);

	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	text_escape(reason, failure->reason, sizeof(failure->reason));
	return -EINVAL;
}

int call_deny(struct call *call, const struct denial *denial, const char *path)
{
	char shown[sizeof(denial->reason) / 2];

	call->failure = *denial;
	if (path)
		snprintf(call->failure.reason, sizeof(call->failure.reason), "%s: %s",
			 text_escape(path_or_dot(path), shown, sizeof(shown)), denial->reason);
	return -EACCES;
}

struct denial call_explain(const struct call *call, int error)
{
	struct denial denial;

	return control_call_take_denial(call->control, &denial) > 0 ? denial
								    : failure_from_errno(error);
}

int call_fail_errno(struct call *call, int error, const char *path)
{
	const struct denial denial = call_explain(call, error);

	call_deny(call, &denial, path);
	return error;
}

cJSON *call_details(struct call *call)
{
	if (!call->details)
		call->details = cJSON_CreateObject();
	return call->details;
}

static bool add_failure(cJSON *result, const struct call *call)
{
	auto_json cJSON *failure = failure_to_json(&call->failure, call->details);
	auto_free char *text = cJSON_PrintUnformatted(failure);
	cJSON *block = add_block(cJSON_AddArrayToObject(result, "content"), "text");

	return text && cJSON_AddStringToObject(block, "text", text) &&
	       cJSON_AddTrueToObject(result, "isError");
}

void call_reply_as_tool(const struct call *call)
{
	auto_json cJSON *result = cJSON_CreateObject();
	const bool built = *call->failure.code ? add_failure(result, call)
					       : cJSON_AddItemReferenceToObject(result, "content",
										call->content);

	revision_reply(&call->request, built ? result : NULL);
}

void call_clear(struct call *call)
{
	cJSON_Delete(take_ptr(&call->content));
	cJSON_Delete(take_ptr(&call->details));
	free(take_ptr(&call->confirmation.question));
	call->failure = (struct denial){ 0 };
}

int64_t call_wait_left_ns(const struct call *call, int64_t timeout_ns)
{
	const int64_t left_ns = call->wait.began_ns + timeout_ns - clock_monotonic_ns();

	return call->wait.is_cut_short ? 0 : MAX(left_ns, 0);
}

int64_t call_wait_elapsed_ms(const struct call *call)
{
	return (clock_monotonic_ns() - call->wait.began_ns) / NS_PER_MS;
}

int call_wait_for(struct call *call, int fd, int64_t at_most_ns)
{
	auto_close int owned = fd;

	const int r = control_call_pause(call->control, &call->wait.ticket);
	if (r == -EBUSY)
		return call_fail(call, "TOO_MANY_WAITS",
				 "let a waiting call end, or cancel one; one wait is enough",
				 "%d calls of this agent are waiting already", CONTROL_MAX_WAITS);
	if (r < 0)
		return r;

	call->wait.is_wanted = true;
	call->wait.fd = take_fd(&owned);
	call->wait.until_ns = clock_monotonic_ns() + at_most_ns;
	return 0;
}
