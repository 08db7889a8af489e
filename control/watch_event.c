/* Narrows, copies and measures the events of a watch. */
#include "control/watch_event.h"

#include "control/wire.h"

bool watch_event_narrow(struct watch_event *event, bool sees_path, bool sees_old_path)
{
	if (event->kind != WATCH_EVENT_RENAME || sees_path == sees_old_path)
		return sees_path;

	event->kind = sees_path ? WATCH_EVENT_CREATE : WATCH_EVENT_DELETE;
	event->path = sees_path ? event->path : event->old_path;
	event->replaces &= sees_path;
	event->old_path = NULL;
	return true;
}

struct watch_event watch_event_copy(const struct watch_event *event, char *texts)
{
	struct watch_event copy = *event;
	char *second = stpcpy(texts, event->path) + 1;

	copy.path = texts;
	copy.old_path = event->old_path ? strcpy(second, event->old_path) : NULL;
	return copy;
}

size_t watch_event_text_bytes(const struct watch_event *event)
{
	return strlen(event->path) + 1 + strlen(event->old_path ?: "") + 1;
}

size_t watch_event_wire_bytes(const struct watch_event *event)
{
	return wire_row_bytes(event->path) + wire_row_bytes(event->old_path ?: "");
}
