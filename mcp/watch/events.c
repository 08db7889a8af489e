/* Queues a watch's events, merges bursts of them, and names their agents. */
#include "mcp/watch/events.h"

#include "shared/text/text.h"

/* How far back to look for a modification that a new one repeats. */
#define REPEATS_WITHIN 64

static const struct watch_event gap = { WATCH_EVENT_GAP, "", .is_folder = true };

void events_init(struct watch_queue *events)
{
	*events = (struct watch_queue){ .list = TAILQ_HEAD_INITIALIZER(events->list) };
}

static void detach(struct watch_queue *events, struct session_event *event)
{
	TAILQ_REMOVE(&events->list, event, link);
	events->waiting -= !event->fetch;
}

static void event_free(struct session_event *event)
{
	free(event->agent);
	free(event);
}

void events_release(struct watch_queue *events)
{
	for (struct session_event *event = TAILQ_FIRST(&events->list), *next; event; event = next) {
		next = TAILQ_NEXT(event, link);
		event_free(event);
	}
	events_init(events);
}

static void append(struct watch_queue *events, struct session_event *event)
{
	TAILQ_INSERT_TAIL(&events->list, event, link);
	events->waiting++;
}

static void events_add(struct watch_queue *events, const struct watch_event *change)
{
	const struct session_event *last = TAILQ_LAST(&events->list, event_list);

	if (events->waiting >= EVENTS_MAX)
		change = &gap;
	if (change->kind == WATCH_EVENT_GAP && last && !last->fetch &&
	    last->change.kind == WATCH_EVENT_GAP)
		return;

	struct session_event *event = calloc(1, sizeof(*event) + watch_event_text_bytes(change));
	if (!event) {
		events->overflowed = true;
		return;
	}
	event->change = watch_event_copy(change, event->texts);
	append(events, event);
}

/* A file that is written every second would else fill the queue on its own. */
static void drop_repeated(struct watch_queue *events, const struct session_event *newer)
{
	struct session_event *older = TAILQ_LAST(&events->list, event_list);

	for (int i = 0; older && !older->fetch && i < REPEATS_WITHIN; i++) {
		if (older->change.kind != WATCH_EVENT_MODIFY)
			return;
		if (text_equal(older->change.path, newer->change.path)) {
			if (text_equal(older->agent ?: "", newer->agent ?: "")) {
				detach(events, older);
				event_free(older);
			}
			return;
		}
		older = TAILQ_PREV(older, event_list, link);
	}
}

void events_absorb(struct watch_queue *events, struct watch_queue *from)
{
	for (struct session_event *event = TAILQ_FIRST(&from->list), *next; event; event = next) {
		next = TAILQ_NEXT(event, link);
		if (event->change.kind == WATCH_EVENT_MODIFY)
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

void events_fetch(struct watch_queue *events, size_t count, const struct rpc_id *request)
{
	events->overflowed = false;
	if (count == 0)
		return;

	events->requests[++events->fetches % EVENTS_FETCHES_KEPT] = *request;
	for (struct session_event *event = TAILQ_FIRST(&events->list), *next; event; event = next) {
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

void events_take_back(struct watch_queue *events, const struct rpc_id *request)
{
	struct session_event *event;

	TAILQ_FOREACH(event, &events->list, link) {
		const struct rpc_id *taker = &events->requests[event->fetch % EVENTS_FETCHES_KEPT];

		if (event->fetch && text_equal(taker->text, request->text)) {
			event->fetch = 0;
			events->waiting++;
		}
	}
}

/* A name, and what has become of it since the burst began. */
struct burst_slot {
	struct path_key key;
	TAILQ_ENTRY(burst_slot) link;
	struct burst_slot
		*origin; /* where the file that is here began; NULL for a new one, or none */
	struct burst_slot *moved_to; /* where the file that began here is; NULL if it has gone */
	int64_t time_us;
	bool existed;
	bool exists;
	bool modified;
	bool visited; /* a new file came to its end here */
	enum {
		SLOT_PENDING,
		SLOT_EMITTING,
		SLOT_EMITTED
	} state;
};

void burst_init(struct burst *burst)
{
	*burst = (struct burst){ .order = TAILQ_HEAD_INITIALIZER(burst->order) };
}

void burst_release(struct burst *burst)
{
	path_map_clear(&burst->slots);
	burst_init(burst);
}

/* The slot of PATH. Its first event shows whether it EXISTED. NULL when out of memory. */
static struct burst_slot *slot_of(struct burst *burst, const char *path, bool existed)
{
	struct burst_slot *slot = path_map_get(&burst->slots, path);

	if (slot || !(slot = path_map_put(&burst->slots, path, sizeof(*slot))))
		return slot;

	slot->existed = slot->exists = existed;
	slot->origin = slot->moved_to = existed ? slot : NULL;
	TAILQ_INSERT_TAIL(&burst->order, slot, link);
	return slot;
}

/* Records that the file under this name is gone. */
static void slot_empty(struct burst *burst, struct burst_slot *slot, int64_t time_us)
{
	if (slot->origin)
		slot->origin->moved_to = NULL;
	slot->origin = NULL;
	slot->exists = slot->modified = false;
	slot->time_us = time_us;
	TAILQ_REMOVE(&burst->order, slot, link);
	TAILQ_INSERT_TAIL(&burst->order, slot, link);
}

static void slot_move(struct burst *burst, struct burst_slot *from, struct burst_slot *to,
		      int64_t time_us)
{
	struct burst_slot *origin = from->origin;
	const bool modified = from->modified;

	slot_empty(burst, from, time_us);
	slot_empty(burst, to, time_us);
	to->exists = true;
	to->modified = modified;
	to->origin = origin;
	if (origin)
		origin->moved_to = to;
}

/* False when out of memory. */
static bool burst_apply(struct burst *burst, const struct watch_event *change)
{
	const bool arrives =
		change->kind == WATCH_EVENT_CREATE || change->kind == WATCH_EVENT_RENAME;
	struct burst_slot *slot = slot_of(burst, change->path, !arrives || change->replaces);
	struct burst_slot *from = change->old_path ? slot_of(burst, change->old_path, true) : slot;

	if (!slot || !from)
		return false;

	if (change->kind == WATCH_EVENT_MODIFY) {
		slot->modified = true;
		slot->time_us = change->time_us;
	} else if (change->kind == WATCH_EVENT_RENAME) {
		slot_move(burst, from, slot, change->time_us);
	} else {
		slot->visited |= !arrives && !slot->origin;
		slot_empty(burst, slot, change->time_us);
		slot->exists = arrives;
	}
	return true;
}

static void emit(struct watch_queue *events, enum watch_event_kind kind,
		 const struct burst_slot *slot)
{
	const char *old_path = kind == WATCH_EVENT_RENAME ? slot->origin->key.path : NULL;

	events_add(events,
		   &(struct watch_event){ kind, slot->key.path, old_path,
					  .replaces = kind == WATCH_EVENT_MODIFY && !slot->origin,
					  .time_us = slot->time_us });
}

static void emit_slot(const struct burst_slot *slot, struct watch_queue *events)
{
	const bool was_lost = slot->existed && !slot->moved_to;

	if (slot->origin && slot->origin != slot)
		emit(events, WATCH_EVENT_RENAME, slot);
	if (slot->origin && slot->modified)
		emit(events, WATCH_EVENT_MODIFY, slot);
	if (slot->exists && !slot->origin)
		emit(events, was_lost ? WATCH_EVENT_MODIFY : WATCH_EVENT_CREATE, slot);
	if (!slot->exists && !was_lost && slot->visited)
		emit(events, WATCH_EVENT_CREATE, slot);
	if (!slot->exists && (was_lost || slot->visited))
		emit(events, WATCH_EVENT_DELETE, slot);
}

/* Emits a file's rename before the later events about its old name. */
/* NOLINTNEXTLINE(misc-no-recursion): BURST_MAX_NAMES bounds the depth */
static void emit_in_order(struct burst_slot *slot, struct watch_queue *events)
{
	struct burst_slot *moved_to = slot->moved_to != slot ? slot->moved_to : NULL;

	slot->state = SLOT_EMITTING;
	if (moved_to && moved_to->state == SLOT_PENDING) {
		emit_in_order(moved_to, events);
	} else if (moved_to && moved_to->state == SLOT_EMITTING) {
		/* Names that went round in a ring: one of the files has to count as new. */
		moved_to->origin = slot->moved_to = NULL;
	}
	emit_slot(slot, events);
	slot->state = SLOT_EMITTED;
}

void burst_end(struct burst *burst, struct watch_queue *events)
{
	struct burst_slot *slot;

	TAILQ_FOREACH(slot, &burst->order, link)
		if (slot->state == SLOT_PENDING)
			emit_in_order(slot, events);
	burst_release(burst);
}

void burst_take(struct burst *burst, const struct watch_event *change, struct watch_queue *events)
{
	if (change->is_folder || burst->slots.count >= BURST_MAX_NAMES)
		burst_end(burst, events);
	if (change->is_folder)
		events_add(events, change);
	else if (!burst_apply(burst, change))
		events->overflowed = true;
}

/* The next event about a path, for a walk from the last to the first. */
struct later_event {
	struct path_key key;
	const struct session_event *event;
};

static enum authored_change change_of(const struct watch_event *change)
{
	if (change->kind == WATCH_EVENT_DELETE)
		return AUTHORED_REMOVAL;
	return change->kind == WATCH_EVENT_MODIFY && change->replaces ? AUTHORED_REPLACEMENT
								      : AUTHORED_CREATION;
}

/* The guard can only speak for how a path is now, which is what its last event tells. */
static void ask_about_last(struct watch_client *client, struct watch_queue *events,
			   int64_t since_ns)
{
	auto_free struct authorship *questions = calloc(events->waiting, sizeof(*questions));
	auto_path_map struct path_map asked = { 0 };
	struct session_event *event;

	if (!questions)
		return;

	TAILQ_FOREACH_REVERSE(event, &events->list, event_list, link)
	{
		const struct watch_event *change = &event->change;

		questions[asked.count] =
			(struct authorship){ change->path, change_of(change), &event->agent };
		if (change->kind != WATCH_EVENT_GAP &&
		    !path_map_put(&asked, change->path, sizeof(struct path_key)))
			return;
	}
	watch_client_find_authors(client, questions, asked.count, since_ns);
}

/* An agent is named only if nobody else has touched the file, so that holds for its past too. */
static bool is_same_file(const struct watch_event *earlier, const struct watch_event *later)
{
	return !earlier->is_folder && earlier->kind != WATCH_EVENT_DELETE &&
	       (change_of(earlier) == AUTHORED_CREATION ||
		change_of(later) == AUTHORED_REPLACEMENT) &&
	       (later->kind == WATCH_EVENT_MODIFY || later->kind == WATCH_EVENT_DELETE);
}

void events_name_agents(struct watch_client *client, struct watch_queue *events, int64_t since_ns)
{
	auto_path_map struct path_map later_events = { 0 };
	struct session_event *event;

	ask_about_last(client, events, since_ns);
	TAILQ_FOREACH_REVERSE(event, &events->list, event_list, link)
	{
		struct later_event *next =
			path_map_put(&later_events, event->change.path, sizeof(*next));
		if (!next)
			return;

		const struct session_event *later = next->event;

		if (later && later->agent && is_same_file(&event->change, &later->change))
			event->agent = strdup(later->agent);
		next->event = event;
	}
}
