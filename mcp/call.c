#include "mcp/call.h"

#include <stdarg.h>

#include "control/client.h"
#include "mcp/failure.h"
#include "mcp/revision.h"
#include "shared/base/clock.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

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
