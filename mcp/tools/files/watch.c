/* The tools fs_watch_directory, fs_get_watch_events and fs_stop_watch. */
#include <fcntl.h>

#include "control/client.h"
#include "mcp/tools/call.h"
#include "mcp/tools/workspace.h"
#include "mcp/watch/sessions.h"
#include "mcp/watch/watches.h"
#include "shared/fs/inotify.h"

/* The session that the call's sessionId names, for auto_session; or NULL, with the call failed. */
static struct watch_session *watch_find_session(struct call *call)
{
	const char *id = call_string(call, "sessionId");
	struct watch_session *session = sessions_find(&call->watches->sessions, id);

	if (!session)
		call_fail(call, "WATCH_SESSION_NOT_FOUND", "start a watch with fs_watch_directory",
			  "there is no watch \"%.100s\"; one ends when stopped, or with its server",
			  id);
	return session;
}

/* The start of a result. WATCH_ERROR, unless 0, adds a warning. NULL when out of memory. */
static cJSON *watch_result(const struct watch_session *session, int watch_error)
{
	auto_json cJSON *result = cJSON_CreateObject();
	char warning[256];

	snprintf(warning, sizeof(warning), "some changes may go unreported: %s",
		 inotify_advice(watch_error));
	return cJSON_AddStringToObject(result, "status", "success") &&
			       cJSON_AddStringToObject(result, "sessionId", session->id) &&
			       (!watch_error || cJSON_AddStringToObject(result, "warning", warning))
		       ? take_ptr(&result)
		       : NULL;
}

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
	if (r == 0)
		r = control_check(call->control, ret_folder, false, &denial);
	if (r > 0)
		return call_deny(call, &denial, path);
	return r < 0 ? call_fail_errno(call, r, path) : 0;
}

static int watch_directory(struct call *call)
{
	auto_globs struct globs filters = { 0 };
	auto_session struct watch_session *session = NULL;
	char folder[PATH_MAX];
	int watch_error = 0;

	int r = globs_add_argument(&filters, call, "filters", GLOBS_NAMES_ANYWHERE);
	if (r < 0)
		return r;
	r = find_folder(call, folder);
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

	session_catch_up(session, &watch_error);

	auto_json cJSON *result = watch_result(session, watch_error);

	r = workspace_add_path(call, result, "path", folder) ? call_add_json(call, result)
							     : -ENOMEM;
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

struct event_page {
	const struct call *call;
	cJSON *rows;
	size_t count; /* of events, gaps included */
	size_t bytes;
	int64_t room; /* for more rows */
};

static bool add_row(const struct event_page *page, const struct session_event *event)
{
	static const char *const types[] = {
		[WATCH_EVENT_CREATE] = "create",
		[WATCH_EVENT_MODIFY] = "modify",
		[WATCH_EVENT_DELETE] = "delete",
		[WATCH_EVENT_RENAME] = "rename",
	};
	const struct watch_event *change = &event->change;
	const struct iso_time time = clock_format(timespec_from_ns(change->time_us * NS_PER_US));
	auto_json cJSON *row = cJSON_CreateObject();

	return cJSON_AddStringToObject(row, "type", types[change->kind]) &&
	       workspace_add_path(page->call, row, "path", change->path) &&
	       (!change->old_path ||
		workspace_add_path(page->call, row, "oldPath", change->old_path)) &&
	       (!change->is_folder || cJSON_AddTrueToObject(row, "isDirectory")) &&
	       (!event->agent || cJSON_AddStringToObject(row, "agent", event->agent)) &&
	       cJSON_AddStringToObject(row, "timestamp", time.text) &&
	       cJSON_AddItemToArray(page->rows, row) && take_ptr(&row);
}

static int fill(struct event_page *page, const struct watch_queue *events)
{
	const size_t root_bytes = strlen(page->call->config->workspace_root);
	const struct session_event *event;

	TAILQ_FOREACH(event, &events->list, link) {
		const bool is_gap = event->change.kind == WATCH_EVENT_GAP;

		if (event->fetch)
			continue;
		if (!is_gap && (page->room-- == 0 || page->bytes > CALL_MAX_TEXT_BYTES))
			break;
		if (!is_gap && !add_row(page, event))
			return -ENOMEM;
		page->bytes += watch_event_wire_bytes(&event->change) + 2 * root_bytes;
		page->count++;
	}
	return 0;
}

static bool add_notes(cJSON *result, const struct watch_queue *events, size_t shown)
{
	const struct session_event *event;
	bool overflowed = events->overflowed;
	size_t remaining = 0;

	/* A gap further on is reported at once, since it may make the rest not worth fetching. */
	TAILQ_FOREACH(event, &events->list, link) {
		if (event->fetch)
			continue;
		overflowed |= event->change.kind == WATCH_EVENT_GAP;
		remaining += event->change.kind != WATCH_EVENT_GAP;
	}
	remaining -= shown;

	if (overflowed && (!cJSON_AddTrueToObject(result, "overflowed") ||
			   !cJSON_AddStringToObject(
				   result, "overflowNote",
				   "some changes were lost; list the directory to see its state")))
		return false;
	return !remaining || (cJSON_AddNumberToObject(result, "remaining", (double)remaining) &&
			      cJSON_AddStringToObject(result, "next",
						      "call again, with clear true, for the rest"));
}

static int report(struct call *call, struct watch_session *session, int watch_error)
{
	struct watch_queue *events = &session->events;
	auto_json cJSON *result = watch_result(session, watch_error);
	struct event_page page = { .call = call,
				   .rows = cJSON_AddArrayToObject(result, "events"),
				   .room = call_integer(call, "limit", 0) };
	HOLD(&session->sessions->lock);

	/* Checked under the lock: a later cancellation takes the events back. */
	if (call->cancelled)
		return -ECANCELED;
	if (!page.rows || fill(&page, events) < 0 ||
	    !add_notes(result, events, (size_t)cJSON_GetArraySize(page.rows)))
		return -ENOMEM;

	const int r = call_add_json(call, result);
	if (r == 0 && call_flag(call, "clear"))
		events_fetch(events, page.count, &call->request.id);
	return r;
}

static int get_watch_events(struct call *call)
{
	const int64_t wait_ns = call_integer(call, "waitMs", 0) * NS_PER_MS;
	int watch_error;

	auto_session struct watch_session *session = watch_find_session(call);
	if (!session)
		return -ENOENT;

	/* To catch up first would cut a burst in two. */
	if (wait_ns)
		session_wait(session, call, wait_ns);
	const int r = session_catch_up(session, &watch_error);
	if (r < 0)
		return r;
	return report(call, session, watch_error);
}

const struct tool tool_fs_get_watch_events = {
	.name = "fs_get_watch_events",
	.description = "Get a watch's events, oldest first: create, modify, delete or rename (with "
		       "oldPath), and the agent if known.",
	.effect = TOOL_READS,
	.run = get_watch_events,
};

static int stop_watch(struct call *call)
{
	auto_session struct watch_session *session = watch_find_session(call);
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
