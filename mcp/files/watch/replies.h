/* What the three watch tools have in common. */
#pragma once

#include "mcp/watch/sessions.h"

/* The session that the call's sessionId names, for auto_session; or NULL, with the call failed. */
struct session *watch_find_session(struct call *call);

/* The start of a result. BLINDNESS, unless 0, adds a warning. NULL when out of memory. */
cJSON *watch_result(const struct session *session, int blindness);

/* Adds a workspace path as an absolute one. */
bool watch_add_path(const struct call *call, cJSON *object, const char *key, const char *path);
