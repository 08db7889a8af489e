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
	} stage;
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
static bool apply(struct burst *burst, const struct news *news)
{
	const bool arrives = news->kind == NEWS_CREATE || news->kind == NEWS_RENAME;
	struct slot *slot = slot_of(burst, news->path, !arrives || news->replaces);
	struct slot *from = news->old_path ? slot_of(burst, news->old_path, true) : slot;

	if (!slot || !from)
		return false;

	if (news->kind == NEWS_MODIFY) {
		slot->modified = true;
		slot->time_us = news->time_us;
	} else if (news->kind == NEWS_RENAME) {
		move(burst, from, slot, news->time_us);
	} else {
		slot->visited |= !arrives && !slot->origin;
		empty(burst, slot, news->time_us);
		slot->exists = arrives;
	}
	return true;
}

static void add(struct events *events, enum news_kind kind, const struct slot *slot)
{
	const char *old_path = kind == NEWS_RENAME ? slot->origin->key.path : NULL;

	events_add(events, &(struct news){ kind, slot->key.path, old_path,
					   .replaces = kind == NEWS_MODIFY && !slot->origin,
					   .time_us = slot->time_us });
}

static void describe(const struct slot *slot, struct events *events)
{
	const bool was_lost = slot->existed && !slot->heir;

	if (slot->origin && slot->origin != slot)
		add(events, NEWS_RENAME, slot);
	if (slot->origin && slot->modified)
		add(events, NEWS_MODIFY, slot);
	if (slot->exists && !slot->origin)
		add(events, was_lost ? NEWS_MODIFY : NEWS_CREATE, slot);
	if (!slot->exists && !was_lost && slot->visited)
		add(events, NEWS_CREATE, slot);
	if (!slot->exists && (was_lost || slot->visited))
		add(events, NEWS_DELETE, slot);
}

/* A file's move is told before what then befell its old name. */
/* NOLINTNEXTLINE(misc-no-recursion): BURST_MAX_NAMES bounds the depth */
static void tell(struct slot *slot, struct events *events)
{
	struct slot *heir = slot->heir != slot ? slot->heir : NULL;

	slot->stage = TELLING;
	if (heir && heir->stage == UNTOLD) {
		tell(heir, events);
	} else if (heir && heir->stage == TELLING) {
		/* Names that went round in a ring: one of the files has to count as new. */
		heir->origin = slot->heir = NULL;
	}
	describe(slot, events);
	slot->stage = TOLD;
}

void burst_end(struct burst *burst, struct events *events)
{
	struct slot *slot;

	TAILQ_FOREACH(slot, &burst->order, link)
		if (slot->stage == UNTOLD)
			tell(slot, events);
	burst_release(burst);
}

void burst_take(struct burst *burst, const struct news *news, struct events *events)
{
	if (news->is_folder || burst->slots.count >= BURST_MAX_NAMES)
		burst_end(burst, events);
	if (news->is_folder)
		events_add(events, news);
	else if (!apply(burst, news))
		events->overflowed = true;
}
