/* Matching JSON-RPC answers to tool calls by their ids. */
#include "launcher/server/calls.h"

#include "shared/text/text.h"

struct open_call {
	struct path_key id;
	uint64_t number;
};

/* The string "1" and the number 1 are different ids. */
struct call_id {
	char text[1 + SCAN_MAX_TOKEN];
};

static struct call_id id_of(const struct rpc_token *token)
{
	struct call_id id;

	id.text[0] = token->length && *token->text == '"' ? 's' : 'n';
	rpc_token_text(token, id.text + 1);
	return id;
}

static int end_call(struct open_calls *calls, const struct rpc_token *id, enum audit_result result,
		    const char *code)
{
	struct open_call *call = path_map_get(&calls->open, id_of(id).text);
	if (!call)
		return 0;

	const struct audit_call_end end = { .number = call->number,
					    .result = result,
					    .code = code };

	path_map_remove(&calls->open, call);
	return launch_audit_call_end(calls->audit, &end);
}

/* One without an id gets no answer, but may still be carried out. */
static int begin_call(struct open_calls *calls, const struct rpc_token *id,
		      const struct rpc_token *name)
{
	char tool[SCAN_MAX_TOKEN];
	uint64_t number = 0;

	if (calls->open.count >= CALLS_MAX_OPEN)
		return -EMLINK;

	int r = end_call(calls, id, AUDIT_ERROR, "ID_REUSED");
	if (r == 0)
		r = launch_audit_call(calls->audit, rpc_token_text(name, tool), &number);
	if (r < 0 || !id->length)
		return r;

	struct open_call *call = path_map_put(&calls->open, id_of(id).text, sizeof(*call));
	if (!call)
		return -ENOMEM;
	call->number = number;
	return 0;
}

/* For a request that is answered or cancelled, be it a call or not. */
static int end_request(struct open_calls *calls, const struct rpc_token *id,
		       enum audit_result result, const char *code)
{
	calls->owed -= calls->owed > 0;
	return end_call(calls, id, result, code);
}

static int on_client_message(const struct rpc_scan *scan, void *context)
{
	const struct rpc_token *fields = scan->fields;
	struct open_calls *calls = context;
	char method[SCAN_MAX_TOKEN];

	rpc_token_text(&fields[SCAN_METHOD], method);
	calls->owed += *method && fields[SCAN_ID].length;
	if (text_equal(method, "tools/call"))
		return begin_call(calls, &fields[SCAN_ID], &fields[SCAN_NAME]);
	if (text_equal(method, "notifications/cancelled"))
		return end_request(calls, &fields[SCAN_REQUEST_ID], AUDIT_ERROR, "CANCELLED");
	return 0;
}

static int on_server_message(const struct rpc_scan *scan, void *context)
{
	const struct rpc_token *fields = scan->fields;
	const struct rpc_token *id = &fields[SCAN_ID];
	char text[SCAN_MAX_TOKEN];
	char code[24];

	if (fields[SCAN_ERROR].length && *fields[SCAN_ERROR].text == '{') {
		/* Only as a number, so that a server can put no text of its own into the audit. */
		snprintf(code, sizeof(code), "%ld",
			 strtol(rpc_token_text(&fields[SCAN_CODE], text), NULL, 10));
		return end_request(context, id, AUDIT_ERROR, code);
	}
	if (!fields[SCAN_RESULT].length)
		return 0;
	if (text_equal(rpc_token_text(&fields[SCAN_IS_ERROR], text), "true"))
		return end_request(context, id, AUDIT_ERROR, "TOOL_ERROR");
	return end_request(context, id, AUDIT_OK, NULL);
}

void open_calls_init(struct open_calls *calls, struct launch_audit *audit)
{
	*calls = (struct open_calls){
		.from_client = { .heed = on_client_message, .context = calls },
		.from_server = { .heed = on_server_message, .context = calls },
		.audit = audit,
	};
}

static void abandon(void *record, void *audit)
{
	const struct open_call *call = record;

	launch_audit_call_end(
		audit, &(struct audit_call_end){ call->number, AUDIT_ERROR, "SERVER_GONE", NULL });
}

void open_calls_finish(struct open_calls *calls)
{
	path_map_each(&calls->open, abandon, calls->audit);
	open_calls_forget(calls);
}

void open_calls_forget(struct open_calls *calls)
{
	path_map_clear(&calls->open);
}
