#include "mcp/watch/burst.h"

/* A name, and what has become of it since the burst began. */
struct slot {
	struct path_key key;
	TAILQ_ENTRY(slot) link;
	struct slot *origin; /* where the file that is here began; NULL for a new one, or none */
	struct slot *heir;   /* where the file that began here is; NULL if it has gone */
	int64_t time_us;
	bool existed;
	bool exists;
	bool modified;
	bool visited; /* a new file came to its end here */
	enum {
		UNTOLD,
		TELLING,
		TOLD
	} view_namespace;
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

/* The first news of a name shows whether it EXISTED. NULL when out of memory. */
static struct slot *slot_of(struct burst *burst, const char *path, bool existed)
{
	struct slot *slot = path_map_get(&burst->slots, path);

	if (slot || !(slot = path_map_put(&burst->slots, path, sizeof(*slot))))
		return slot;

	slot->existed = slot->exists = existed;
	slot->origin = slot->heir = existed ? slot : NULL;
	TAILQ_INSERT_TAIL(&burst->order, slot, link);
	return slot;
}

/* Ends whatever is there. */
static void empty(struct burst *burst, struct slot *slot, int64_t time_us)
{
	if (slot->origin)
		slot->origin->heir = NULL;
	slot->origin = NULL;
	slot->exists = slot->modified = false;
	slot->time_us = time_us;
	TAILQ_REMOVE(&burst->order, slot, link);
	TAILQ_INSERT_TAIL(&burst->order, slot, link);
}

static void move(struct burst *burst, struct slot *from, struct slot *to, int64_t time_us)
{
	struct slot *origin = from->origin;
	const bool modified = from->modified;

	empty(burst, from, time_us);
	empty(burst, to, time_us);
	to->exists = true;
	to->modified = modified;
	to->origin = origin;
	if (origin)
		origin->heir = to;
}

/* False when out of memory. */
static bool apply(struct burst *burst, const struct watch_event *watch_event)
{
	const bool arrives =
		watch_event->kind == WATCH_EVENT_CREATE || watch_event->kind == WATCH_EVENT_RENAME;
	struct slot *slot = slot_of(burst, watch_event->path, !arrives || watch_event->replaces);
	struct slot *from =
		watch_event->old_path ? slot_of(burst, watch_event->old_path, true) : slot;

	if (!slot || !from)
		return false;

	if (watch_event->kind == WATCH_EVENT_MODIFY) {
		slot->modified = true;
		slot->time_us = watch_event->time_us;
	} else if (watch_event->kind == WATCH_EVENT_RENAME) {
		move(burst, from, slot, watch_event->time_us);
	} else {
		slot->visited |= !arrives && !slot->origin;
		empty(burst, slot, watch_event->time_us);
		slot->exists = arrives;
	}
	return true;
}

static void add(struct events *events, enum watch_event_kind kind, const struct slot *slot)
{
	const char *old_path = kind == WATCH_EVENT_RENAME ? slot->origin->key.path : NULL;

	events_add(events,
		   &(struct watch_event){ kind, slot->key.path, old_path,
					  .replaces = kind == WATCH_EVENT_MODIFY && !slot->origin,
					  .time_us = slot->time_us });
}

static void describe(const struct slot *slot, struct events *events)
{
	const bool was_lost = slot->existed && !slot->heir;

	if (slot->origin && slot->origin != slot)
		add(events, WATCH_EVENT_RENAME, slot);
	if (slot->origin && slot->modified)
		add(events, WATCH_EVENT_MODIFY, slot);
	if (slot->exists && !slot->origin)
		add(events, was_lost ? WATCH_EVENT_MODIFY : WATCH_EVENT_CREATE, slot);
	if (!slot->exists && !was_lost && slot->visited)
		add(events, WATCH_EVENT_CREATE, slot);
	if (!slot->exists && (was_lost || slot->visited))
		add(events, WATCH_EVENT_DELETE, slot);
}

/* A file's move is told before what then befell its old name. */
/* NOLINTNEXTLINE(misc-no-recursion): BURST_MAX_NAMES bounds the depth */
static void tell(struct slot *slot, struct events *events)
{
	struct slot *heir = slot->heir != slot ? slot->heir : NULL;

	slot->view_namespace = TELLING;
	if (heir && heir->view_namespace == UNTOLD) {
		tell(heir, events);
	} else if (heir && heir->view_namespace == TELLING) {
		/* Names that went round in a ring: one of the files has to count as new. */
		heir->origin = slot->heir = NULL;
	}
	describe(slot, events);
	slot->view_namespace = TOLD;
}

void burst_end(struct burst *burst, struct events *events)
{
	struct slot *slot;

	TAILQ_FOREACH(slot, &burst->order, link)
		if (slot->view_namespace == UNTOLD)
			tell(slot, events);
	burst_release(burst);
}

void burst_take(struct burst *burst, const struct watch_event *watch_event, struct events *events)
{
	if (watch_event->is_folder || burst->slots.count >= BURST_MAX_NAMES)
		burst_end(burst, events);
	if (watch_event->is_folder)
		events_add(events, watch_event);
	else if (!apply(burst, watch_event))
		events->overflowed = true;
}
