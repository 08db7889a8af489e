#include "mcp/files/writing/turn.h"

#include "shared/base/clock.h"
#include "shared/base/scope.h"
#include "shared/text/text.h"

#define CANCEL_CHECK_NS (50 * NS_PER_MS)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t moved_up = PTHREAD_COND_INITIALIZER;

/* At most one for each worker. Guarded by lock. */
static TAILQ_HEAD(, turn) line = TAILQ_HEAD_INITIALIZER(line);

static bool is_due(const struct turn *turn)
{
	const struct turn *first = TAILQ_FIRST(&line);

	while (!text_equal(first->path, turn->path))
		first = TAILQ_NEXT(first, in_line);
	return first == turn;
}

int turn_await(struct turn *turn, const atomic_bool *cancelled)
{
	HOLD(&lock);

	TAILQ_INSERT_TAIL(&line, turn, in_line);
	while (!is_due(turn) && !*cancelled) {
		const struct timespec until =
			timespec_from_ns(clock_monotonic_ns() + CANCEL_CHECK_NS);

		pthread_cond_clockwait(&moved_up, &lock, CLOCK_MONOTONIC, &until);
	}
	return *cancelled ? -ECANCELED : 0;
}

void turn_end(struct turn *turn)
{
	HOLD(&lock);

	TAILQ_REMOVE(&line, turn, in_line);
	pthread_cond_broadcast(&moved_up);
}
