#include "mcp/files/toolset.h"
#include "mcp/files/watch/replies.h"

static int stop_watch(struct call *call)
{
	auto_session struct session *session = watch_find_session(call);
	if (!session)
		return -ENOENT;

	auto_json cJSON *result = watch_result(session, 0);

	session_stop(session);
	return call_add_json(call, result);
}

const struct tool tool_fs_stop_watch = {
	.name = "fs_stop_watch",
	.description = "End a watch.",
	.effect = TOOL_READS,
	.run = stop_watch,
};
