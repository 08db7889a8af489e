/* Open files, and the thread that has mapped ones written back for a new reservation. */
#include "fuse/core/handles.h"

#include "fuse/core/change.h"
#include "fuse/core/guard.h"
#include "fuse/core/locks.h"
#include "fuse/core/place.h"

#define SLEEP_NS (60 * NS_PER_MINUTE)
#define STOP_AGAIN_NS NS_PER_MS

/* The guard is unlocked meanwhile. Returns the generation that it has served. */
static uint32_t flush(struct guard *guard)
{
	ASSERT_HELD(&guard->lock);

	struct invalidations invalidations = { 0 };
	const struct handle *handle;

	const bool is_up = enforcer_is_active(guard->enforcer);
	const uint32_t generation = enforcer_generation(guard->enforcer);

	LIST_FOREACH(handle, &guard->mappable, in_mappable)
		if (is_up && reserved_awaits_pages(guard, handle))
			invalidations_add_node(&invalidations,
					       nodes_id(&guard->nodes, handle->node));

	/* The kernel writes a changed page back before it drops it. */
	guard_unlock(guard);
	invalidations_send(&invalidations, guard->session);
	invalidations_release(&invalidations);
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

static void mappings_add(struct guard *guard, struct handle *handle)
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

static void mappings_remove(struct guard *guard, struct handle *handle)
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

int handle_open(struct request *rq, int *fd, int flags, const struct rule *provisional)
{
	ASSERT_HELD_IN_REQUEST(rq->guard);

	struct guard *guard = rq->guard;
	auto_free struct handle *handle = malloc(sizeof(*handle));

	const int r = handle ? locks_claim_shared_memory(rq, *fd) : -ENOMEM;
	if (r < 0)
		return r;

	*handle = (struct handle){
		.fd = take_fd(fd),
		.flags = flags,
		.node = rq->node,
		.opener = *request_caller(rq),
		.written = -1,
		.judged_epoch = guard_epoch(guard),
		.provisional = provisional,
		.free_epoch = reserved_epoch(guard),
	};
	LIST_INSERT_HEAD(&rq->node->handles, handle, in_node);
	if ((flags & O_ACCMODE) == O_RDWR)
		mappings_add(guard, handle);
	rq->node->holds++;
	guard->open_files++;
	rq->handle = take_ptr(&handle);
	return 0;
}

static void record_close(struct guard *guard, const struct handle *handle)
{
	char path[PATH_MAX];

	node_path(handle->node, path);
	guard_record(guard,
		     (struct audit_event){ .op = "close", .path = path, .bytes = handle->written },
		     &handle->opener, 0, NULL);
}

int handle_close(struct guard *guard, struct handle *handle)
{
	ASSERT_HELD_IN_REQUEST(guard);

	struct node *node = handle->node;
	const int fd = handle->fd;
	struct stat status;

	hook_rewrite_close(guard, handle);
	if (handle->written >= 0)
		record_close(guard, handle);
	if ((handle->flags & O_ACCMODE) != O_RDONLY)
		node->own_round = guard->nodes.round;

	if ((handle->flags & O_ACCMODE) == O_RDWR)
		mappings_remove(guard, handle);
	LIST_REMOVE(handle, in_node);
	locks_drop_handle(guard, handle);
	if (node->names->former && fstat(fd, &status) == 0 && status.st_nlink == 0)
		change_refund(guard, node, &status);
	guard->open_files--;
	free(handle);
	nodes_unhold(&guard->nodes, node);
	return fd;
}

void handles_close_all(struct guard *guard)
{
	struct node *node;

	/* Holding each node keeps the list whole; nodes_release frees them regardless. */
	LIST_FOREACH(node, &guard->nodes.all, in_all) {
		node->holds++;
		while (!LIST_EMPTY(&node->handles))
			close(handle_close(guard, LIST_FIRST(&node->handles)));
	}
}
