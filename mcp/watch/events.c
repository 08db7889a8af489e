#include "mcp/watch/events.h"

#include "shared/text/text.h"

/* How far back to look for a modification that a new one repeats. */
#define REPEATS_WITHIN 64

static const struct watch_event gap = { WATCH_EVENT_GAP, "", .is_folder = true };

void events_init(struct events *events)
{
	*events = (struct events){ .list = TAILQ_HEAD_INITIALIZER(events->list) };
}

static void detach(struct events *events, struct event *event)
{
	TAILQ_REMOVE(&events->list, event, link);
	events->waiting -= !event->fetch;
}

static void event_free(struct event *event)
{
	free(event->agent);
	free(event);
}

void events_release(struct events *events)
{
	for (struct event *event = TAILQ_FIRST(&events->list), *next; event; event = next) {
		next = TAILQ_NEXT(event, link);
		event_free(event);
	}
	events_init(events);
}

static void append(struct events *events, struct event *event)
{
	TAILQ_INSERT_TAIL(&events->list, event, link);
	events->waiting++;
}

void events_add(struct events *events, const struct watch_event *watch_event)
{
	const struct event *last = TAILQ_LAST(&events->list, event_list);

	if (events->waiting >= EVENTS_MAX)
		watch_event = &gap;
	if (watch_event->kind == WATCH_EVENT_GAP && last && !last->fetch &&
	    last->watch_event.kind == WATCH_EVENT_GAP)
		return;

	struct event *event = calloc(1, sizeof(*event) + watch_event_text_bytes(watch_event));
	if (!event) {
		events->overflowed = true;
		return;
	}
	event->watch_event = watch_event_copy(watch_event, event->texts);
	append(events, event);
}

/* A file that is written every second would else fill the queue on its own. */
static void drop_repeated(struct events *events, const struct event *newer)
{
	struct event *older = TAILQ_LAST(&events->list, event_list);

	for (int i = 0; older && !older->fetch && i < REPEATS_WITHIN; i++) {
		if (older->watch_event.kind != WATCH_EVENT_MODIFY)
			return;
		if (text_equal(older->watch_event.path, newer->watch_event.path)) {
			if (text_equal(older->agent ?: "", newer->agent ?: "")) {
				detach(events, older);
				event_free(older);
			}
			return;
		}
		older = TAILQ_PREV(older, event_list, link);
	}
}

void events_absorb(struct events *events, struct events *from)
{
	for (struct event *event = TAILQ_FIRST(&from->list), *next; event; event = next) {
		next = TAILQ_NEXT(event, link);
		if (event->watch_event.kind == WATCH_EVENT_MODIFY)
			drop_repeated(events, event);
		if (events->waiting < EVENTS_MAX) {
			detach(from, event);
			append(events, event);
		}
	}
	if (from->waiting || from->overflowed)
		events_add(events, &gap);
	events_release(from);
}

void events_fetch(struct events *events, size_t count, const struct rpc_id *request)
{
	events->overflowed = false;
	if (count == 0)
		return;

	events->requests[++events->fetches % EVENTS_FETCHES_KEPT] = *request;
	for (struct event *event = TAILQ_FIRST(&events->list), *next; event; event = next) {
		next = TAILQ_NEXT(event, link);
		if (!event->fetch && count > 0) {
			event->fetch = events->fetches;
			events->waiting--;
			count--;
		} else if (event->fetch && event->fetch + EVENTS_FETCHES_KEPT <= events->fetches) {
			detach(events, event);
			event_free(event);
		}
	}
}

void events_take_back(struct events *events, const struct rpc_id *request)
{
	struct event *event;

	TAILQ_FOREACH(event, &events->list, link) {
		const struct rpc_id *taker = &events->requests[event->fetch % EVENTS_FETCHES_KEPT];

		if (event->fetch && text_equal(taker->text, request->text)) {
			event->fetch = 0;
			events->waiting++;
		}
	}
}
