#include "fuse/core/parking.h"

#include <linux/fuse.h>
#include <string.h>
#include <sys/eventfd.h>

#include "shared/base/error.h"
#include "shared/base/scope.h"

#define MAX_PARKED_BYTES (256 * MIB)

static uint64_t unique_of(const struct delivery *delivery)
{
	return ((const struct fuse_in_header *)delivery->bytes)->unique;
}

int parking_init(struct parking *parking)
{
	pthread_mutex_init(&parking->lock, NULL);
	TAILQ_INIT(&parking->queue);
	parking->next_wake_ns = NEVER_NS;
	parking->wake_fd = checked(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
	return MIN(parking->wake_fd, 0);
}

void parking_release(struct parking *parking)
{
	for (struct parked *parked; (parked = parking_take(parking, NEVER_NS));)
		free(parked);
	close_scoped(&parking->wake_fd);
}

static void enqueue(struct parking *parking, struct parked *parked)
{
	struct parked *before = TAILQ_LAST(&parking->queue, parked_queue);

	while (before && before->wake_ns > parked->wake_ns)
		before = TAILQ_PREV(before, parked_queue, in_queue);
	if (before) {
		TAILQ_INSERT_AFTER(&parking->queue, before, parked, in_queue);
		return;
	}
	TAILQ_INSERT_HEAD(&parking->queue, parked, in_queue);
	parking->next_wake_ns = parked->wake_ns;
	eventfd_write(parking->wake_fd, 1);
}

int parking_add(struct parking *parking, const struct delivery *delivery, int64_t wake_ns,
		const void *cause)
{
	const size_t size = sizeof(struct parked) + delivery->size;
	HOLD(&parking->lock);

	struct parked *parked = parking->bytes + size <= MAX_PARKED_BYTES ? malloc(size) : NULL;
	if (!parked)
		return -ENOMEM;

	*parked = (struct parked){ .wake_ns = wake_ns, .cause = cause, .delivery = *delivery };
	parked->delivery.bytes = memcpy(parked + 1, delivery->bytes, delivery->size);
	for (size_t i = 0; !delivery->interrupted && i < COUNT_OF(parking->interrupts); i++) {
		if (parking->interrupts[i] == unique_of(delivery)) {
			parked->delivery.interrupted = true;
			parked->wake_ns = 0;
		}
	}
	parking->bytes += size;
	enqueue(parking, parked);
	return 0;
}

struct parked *parking_take(struct parking *parking, int64_t now_ns)
{
	if (parking->next_wake_ns > now_ns)
		return NULL;

	HOLD(&parking->lock);
	struct parked *parked = TAILQ_FIRST(&parking->queue);
	if (!parked || parked->wake_ns > now_ns)
		return NULL;

	const struct parked *next = TAILQ_NEXT(parked, in_queue);
	TAILQ_REMOVE(&parking->queue, parked, in_queue);
	parking->bytes -= sizeof(*parked) + parked->delivery.size;
	parking->next_wake_ns = next ? next->wake_ns : NEVER_NS;
	return parked;
}

static void hasten(struct parking *parking, struct parked *parked)
{
	if (parked->wake_ns == 0)
		return;
	TAILQ_REMOVE(&parking->queue, parked, in_queue);
	parked->wake_ns = 0;
	enqueue(parking, parked);
}

void parking_signal(struct parking *parking, const void *cause)
{
	HOLD(&parking->lock);

	for (struct parked *parked = TAILQ_FIRST(&parking->queue), *next; parked; parked = next) {
		next = TAILQ_NEXT(parked, in_queue);
		if (parked->cause == cause)
			hasten(parking, parked);
	}
}

void parking_interrupt(struct parking *parking, uint64_t unique)
{
	struct parked *parked;
	HOLD(&parking->lock);

	parking->interrupts[parking->next_interrupt++ % COUNT_OF(parking->interrupts)] = unique;
	TAILQ_FOREACH(parked, &parking->queue, in_queue) {
		if (unique_of(&parked->delivery) == unique) {
			parked->delivery.interrupted = true;
			hasten(parking, parked);
			return;
		}
	}
}
