#include "fuse/core/mappings.h"

#include "fuse/core/reserved.h"

#define SLEEP_NS (60 * NS_PER_MINUTE)
#define STOP_AGAIN_NS NS_PER_MS

/* The guard is unlocked meanwhile. Returns the generation that it has served. */
static uint32_t flush(struct guard *guard)
{
	struct notices notices = { 0 };
	const struct handle *handle;

	const bool is_up = enforcer_is_up(guard->enforcer);
	const uint32_t generation = enforcer_generation(guard->enforcer);

	LIST_FOREACH(handle, &guard->mappable, in_mappable)
		if (is_up && reserved_awaits_pages(guard, handle))
			notices_add_node(&notices, nodes_id(&guard->nodes, handle->node));

	/* The kernel writes a changed page back before it drops it. */
	guard_unlock(guard);
	notices_send(&notices, guard->session);
	notices_release(&notices);
	guard_lock(guard);

	if (!LIST_EMPTY(&guard->mappable))
		enforcer_show_pages(guard->enforcer, generation);
	return generation;
}

static void *keep_flushing(void *context)
{
	struct guard *guard = context;

	guard_lock(guard);
	while (!guard->flusher.is_stopped) {
		const uint32_t generation = flush(guard);

		guard_unlock(guard);
		reservation_store_await(enforcer_reservation_store(guard->enforcer), generation,
					SLEEP_NS);
		guard_lock(guard);
	}
	guard_unlock(guard);
	return NULL;
}

void mappings_add(struct guard *guard, struct handle *handle)
{
	struct flusher *flusher = &guard->flusher;
	const bool was_served = flusher->has_started && !LIST_EMPTY(&guard->mappable);

	LIST_INSERT_HEAD(&guard->mappable, handle, in_mappable);
	if (was_served || flusher->is_stopped)
		return;

	if (!flusher->has_started)
		flusher->has_started =
			pthread_create(&flusher->thread, NULL, keep_flushing, guard) == 0;
	if (flusher->has_started)
		enforcer_show_pages(guard->enforcer, enforcer_generation(guard->enforcer));
}

void mappings_remove(struct guard *guard, struct handle *handle)
{
	LIST_REMOVE(handle, in_mappable);
	if (LIST_EMPTY(&guard->mappable))
		enforcer_show_no_pages(guard->enforcer);
}

void mappings_stop(struct guard *guard)
{
	struct timespec again;

	guard_lock(guard);
	guard->flusher.is_stopped = true;
	const struct flusher flusher = guard->flusher;
	guard_unlock(guard);
	if (!flusher.has_started)
		return;

	/* It misses a waking that comes just before it sleeps. */
	do {
		reservation_store_wake(enforcer_reservation_store(guard->enforcer));
		again = timespec_from_ns(clock_wall_ns() + STOP_AGAIN_NS);
	} while (pthread_timedjoin_np(flusher.thread, NULL, &again) == ETIMEDOUT);
}
