#include "mcp/runner.h"

#include "control/client.h"
#include "mcp/arguments.h"
#include "mcp/confirm.h"
#include "mcp/failure.h"
#include "mcp/workspace.h"
#include "shared/base/clock.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

static int refuse_read_only(struct call *call)
{
	struct denial denial = {
		.code = "READ_ONLY_MODE",
		.rule = "readOnly",
		.reason = "the workspace is read-only",
		.remedy = "ask the user to restart the server without --read-only or readOnly",
	};

	text_copy(denial.source, sizeof(denial.source), call->config->sources[SETTING_READ_ONLY]);
	return call_deny(call, &denial, NULL);
}

static bool would_change_files(const struct call *call)
{
	const char *flag = call->tool->writes_only_with;

	return flag ? call_flag(call, flag) : tool_changes_files(call->tool);
}

static int run_tool(struct call *call)
{
	struct error error;

	if (call->cancelled)
		return -ECANCELED;
	if (call->config->read_only && would_change_files(call))
		return refuse_read_only(call);

	const int r = call->schema ? arguments_check(call->schema, call->arguments, &error) : 0;
	if (r == -EINVAL)
		return call_fail(call, "VALIDATION_ERROR",
				 "correct the arguments; tools/list has the tool's schema", "%s",
				 error.message);
	if (r < 0)
		return r;
	return confirm_resume(call) ?: call->tool->run(call);
}

static const char *audited_path(const struct call *call, char buffer[static PATH_MAX])
{
	const char *argument = call->tool->path_argument;
	const char *given = argument ? call_string(call, argument) : NULL;

	if (!given)
		return NULL;
	workspace_parse_path(call->config->workspace_root, given, buffer);
	return path_or_dot(buffer);
}

static int record_end(const struct call *call)
{
	const struct denial *failure = &call->failure;

	/* What it read or said is in the audit already, so its answer need not wait for this. */
	if (!*failure->code && (call->tool->effect == TOOL_READS || call->tool->is_talk))
		return control_call_end_nowait(call->control);
	if (!*failure->code)
		return control_call_end(call->control, AUDIT_OK, NULL, NULL);
	if (!*failure->rule)
		return control_call_end(call->control, AUDIT_ERROR, failure->code, NULL);
	return control_call_end(call->control, AUDIT_DENIED, failure->code, failure->rule);
}

static int begin(struct call *call, struct denial *ret_denial)
{
	char path[PATH_MAX];

	if (call->wait.ticket)
		return control_call_resume(call->control, call->wait.ticket);

	call->wait.began_ns = clock_monotonic_ns();
	if (call->tool->is_talk)
		return control_call_begin_uncounted(call->control, call->tool->name, ret_denial);
	return control_call_begin(call->control, call->tool->name, audited_path(call, path),
				  ret_denial);
}

/* Fails only when the guard cannot record the call. */
static int run_recorded(struct call *call)
{
	struct denial denial;

	int r = begin(call, &denial);
	if (r < 0)
		return r;
	if (r > 0) {
		call_deny(call, &denial, NULL);
		return 0;
	}

	r = run_tool(call);
	if (call->wait.is_wanted)
		return 0;

	call->wait.ticket = 0;
	if (r < 0 && !*call->failure.code)
		call_fail_errno(call, r, NULL);
	return record_end(call);
}

enum run_outcome runner_run(struct call *call)
{
	confirm_withdraw(call);

	const int r = call->control < 0 ? call->control : run_recorded(call);
	if (call->wait.is_wanted)
		return RUN_WAITS;
	if (call->cancelled)
		return RUN_DROPPED;
	if (r < 0)
		call->failure = failure_from_errno(r);
	else if (call->confirmation.question)
		return confirm_ask(call) ? RUN_ASKED : RUN_FAILED;

	call->reply(call);
	return *call->failure.code ? RUN_FAILED : RUN_SUCCEEDED;
}
