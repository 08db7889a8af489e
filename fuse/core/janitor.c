#include "fuse/core/janitor.h"

#include <sched.h>
#include <string.h>

#include "shared/base/clock.h"
#include "shared/base/scope.h"

/* Being woken for each file would cost the guard more than closing it. */
#define GATHER_NS (500 * NS_PER_US)

/* Returns how many descriptors were taken; none only when it is time to stop. */
static unsigned take_pending(struct janitor *janitor, int ret_fds[static JANITOR_MAX_PENDING])
{
	HOLD(&janitor->lock);

	if (janitor->count == 0)
		janitor->busy_until_ns = clock_monotonic_ns();
	while (janitor->count == 0 && !janitor->is_stopping)
		pthread_cond_wait(&janitor->wake, &janitor->lock);

	const struct timespec due = timespec_from_ns(clock_monotonic_ns() + GATHER_NS);
	if (!janitor->is_stopping)
		pthread_cond_clockwait(&janitor->wake, &janitor->lock, CLOCK_MONOTONIC, &due);

	const unsigned count = janitor->count;
	memcpy(ret_fds, janitor->pending, count * sizeof(*ret_fds));
	janitor->count = 0;
	return count;
}

static void *sweep(void *janitor)
{
	int fds[JANITOR_MAX_PENDING];

	pthread_setname_np(pthread_self(), "janitor");
	for (unsigned count; (count = take_pending(janitor, fds));) {
		for (unsigned i = 0; i < count; i++) {
			close(fds[i]);
			/* This core is often that of the program which is removing. */
			sched_yield();
		}
	}
	return NULL;
}

static bool hand_over(struct janitor *janitor, int fd)
{
	HOLD(&janitor->lock);

	if (!janitor->is_started)
		janitor->is_started = pthread_create(&janitor->thread, NULL, sweep, janitor) == 0;
	if (!janitor->is_started || janitor->count == JANITOR_MAX_PENDING)
		return false;

	janitor->pending[janitor->count++] = fd;
	janitor->busy_until_ns = INT64_MAX;
	if (janitor->count == 1)
		pthread_cond_signal(&janitor->wake);
	return true;
}

void janitor_close(struct janitor *janitor, int fd)
{
	if (!hand_over(janitor, fd))
		close(fd);
}

bool janitor_was_busy(struct janitor *janitor, int64_t since_ns)
{
	HOLD(&janitor->lock);

	return janitor->busy_until_ns > since_ns;
}

void janitor_stop(struct janitor *janitor)
{
	if (!janitor->is_started)
		return;

	pthread_mutex_lock(&janitor->lock);
	janitor->is_stopping = true;
	pthread_cond_signal(&janitor->wake);
	pthread_mutex_unlock(&janitor->lock);
	pthread_join(janitor->thread, NULL);
}
