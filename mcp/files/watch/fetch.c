#include "mcp/files/toolset.h"
#include "mcp/files/watch/replies.h"

struct page {
	const struct call *call;
	cJSON *rows;
	size_t count; /* of events, gaps included */
	size_t bytes;
	int64_t room; /* for more rows */
};

static bool add_row(const struct page *page, const struct event *event)
{
	static const char *const types[] = {
		[WATCH_EVENT_CREATE] = "create",
		[WATCH_EVENT_MODIFY] = "modify",
		[WATCH_EVENT_DELETE] = "delete",
		[WATCH_EVENT_RENAME] = "rename",
	};
	const struct watch_event *watch_event = &event->watch_event;
	const struct iso_time time =
		clock_format(timespec_from_ns(watch_event->time_us * NS_PER_US));
	auto_json cJSON *row = cJSON_CreateObject();

	return cJSON_AddStringToObject(row, "type", types[watch_event->kind]) &&
	       watch_add_path(page->call, row, "path", watch_event->path) &&
	       (!watch_event->old_path ||
		watch_add_path(page->call, row, "oldPath", watch_event->old_path)) &&
	       (!watch_event->is_folder || cJSON_AddTrueToObject(row, "isDirectory")) &&
	       (!event->agent || cJSON_AddStringToObject(row, "agent", event->agent)) &&
	       cJSON_AddStringToObject(row, "timestamp", time.text) &&
	       cJSON_AddItemToArray(page->rows, row) && take_ptr(&row);
}

static int fill(struct page *page, const struct events *events)
{
	const size_t root_bytes = strlen(page->call->config->workspace_root);
	const struct event *event;

	TAILQ_FOREACH(event, &events->list, link) {
		const bool is_gap = event->watch_event.kind == WATCH_EVENT_GAP;

		if (event->fetch)
			continue;
		if (!is_gap && (page->room-- == 0 || page->bytes > CALL_MAX_TEXT_BYTES))
			break;
		if (!is_gap && !add_row(page, event))
			return -ENOMEM;
		page->bytes += watch_event_wire_bytes(&event->watch_event) + 2 * root_bytes;
		page->count++;
	}
	return 0;
}

static bool add_notes(cJSON *result, const struct events *events, size_t shown)
{
	const struct event *event;
	bool overflowed = events->overflowed;
	size_t remaining = 0;

	/* A gap further on is told at once, since it may make the rest not worth fetching. */
	TAILQ_FOREACH(event, &events->list, link) {
		if (event->fetch)
			continue;
		overflowed |= event->watch_event.kind == WATCH_EVENT_GAP;
		remaining += event->watch_event.kind != WATCH_EVENT_GAP;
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

static int report(struct call *call, struct session *session, int blindness)
{
	struct events *events = &session->events;
	auto_json cJSON *result = watch_result(session, blindness);
	struct page page = { .call = call,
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
	int blindness;

	auto_session struct session *session = watch_find_session(call);
	if (!session)
		return -ENOENT;

	/* To catch up first would cut a burst in two. */
	if (wait_ns)
		session_wait(session, call, wait_ns);
	return session_catch_up(session, &blindness) ?: report(call, session, blindness);
}

const struct tool tool_fs_get_watch_events = {
	.name = "fs_get_watch_events",
	.description = "Get a watch's events, oldest first: create, modify, delete or rename (with "
		       "oldPath), and the agent if known.",
	.effect = TOOL_READS,
	.run = get_watch_events,
};
