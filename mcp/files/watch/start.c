#include <fcntl.h>

#include "control/client.h"
#include "mcp/files/toolset.h"
#include "mcp/files/watch/replies.h"
#include "mcp/watch/watches.h"
#include "mcp/workspace.h"

/* The folder that the path leads to, which must be one that can be listed. */
static int find_folder(struct call *call, char ret_folder[static PATH_MAX])
{
	char path[PATH_MAX];
	struct denial denial;

	int r = workspace_path(call, "path", path);
	if (r < 0)
		return r;

	auto_close const int fd = workspace_open(call, path, O_RDONLY | O_DIRECTORY);

	r = fd < 0 ? fd : workspace_resolve(call, path, ret_folder);
	r = r ?: control_check(call->control, ret_folder, false, &denial);
	if (r > 0)
		return call_deny(call, &denial, path);
	return r < 0 ? call_fail_errno(call, r, path) : 0;
}

static int watch_directory(struct call *call)
{
	auto_globs struct globs filters = { 0 };
	auto_session struct session *session = NULL;
	char folder[PATH_MAX];
	int blindness = 0;

	int r = globs_add_argument(&filters, call, "filters", GLOBS_NAMES_ANYWHERE)
			?: find_folder(call, folder);
	if (r < 0)
		return r;

	r = sessions_start(&call->watches->sessions, &call->request.id, folder,
			   call_flag(call, "recursive"), &filters, &session);
	if (r == -EDQUOT)
		return call_fail(
			call, "WATCH_LIMIT_EXCEEDED",
			"end one with fs_stop_watch; one recursive watch can cover many folders",
			"there are %d watches already", SESSIONS_MAX);
	if (r < 0)
		return watches_fail(call, r);

	session_catch_up(session, &blindness);

	auto_json cJSON *result = watch_result(session, blindness);

	r = watch_add_path(call, result, "path", folder) ? call_add_json(call, result) : -ENOMEM;
	/* Nobody would learn its ID. */
	if (r < 0 || call->cancelled)
		session_stop(session);
	return r;
}

const struct tool tool_fs_watch_directory = {
	.name = "fs_watch_directory",
	.description = "Start recording changes to a directory, whoever makes them. Returns a "
		       "sessionId for fs_get_watch_events.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = watch_directory,
};
