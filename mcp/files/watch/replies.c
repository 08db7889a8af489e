#include "mcp/files/watch/replies.h"

#include "mcp/watch/watches.h"
#include "mcp/workspace.h"
#include "shared/fs/inotify.h"

struct session *watch_find_session(struct call *call)
{
	const char *id = call_string(call, "sessionId");
	struct session *session = sessions_find(&call->watches->sessions, id);

	if (!session)
		call_fail(call, "WATCH_SESSION_NOT_FOUND", "start a watch with fs_watch_directory",
			  "there is no watch \"%.100s\"; one ends when stopped, or with its server",
			  id);
	return session;
}

cJSON *watch_result(const struct session *session, int blindness)
{
	auto_json cJSON *result = cJSON_CreateObject();
	char warning[256];

	snprintf(warning, sizeof(warning), "some changes may go unreported: %s",
		 inotify_advice(blindness));
	return cJSON_AddStringToObject(result, "status", "success") &&
			       cJSON_AddStringToObject(result, "sessionId", session->id) &&
			       (!blindness || cJSON_AddStringToObject(result, "warning", warning))
		       ? take_ptr(&result)
		       : NULL;
}

bool watch_add_path(const struct call *call, cJSON *object, const char *key, const char *path)
{
	return cJSON_AddStringToObject(object, key, workspace_show(call, path).text);
}
