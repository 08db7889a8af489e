#include "shared/text/terminal.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "shared/base/clock.h"
#include "shared/base/macros.h"
#include "shared/base/thread.h"
#include "shared/text/text.h"

bool terminal_is_capable(int fd)
{
	return isatty(fd) && !text_equal(getenv("TERM") ?: "", "dumb");
}

bool terminal_takes_colour(int fd)
{
	return terminal_is_capable(fd) && !*(getenv("NO_COLOR") ?: "");
}

#define DELAY_NS (500 * NS_PER_MS)
#define INTERVAL_NS (100 * NS_PER_MS)
#define WIPE_LINE "\r\033[K"

/* A job in the background must not draw over what the person is typing. */
static bool is_in_foreground(void)
{
	const pid_t group = tcgetpgrp(STDERR_FILENO);

	return group < 0 || group == getpgrp();
}

/* A line that wrapped could not be wiped. */
static int usable_columns(void)
{
	struct winsize size = { 0 };

	ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
	return (size.ws_col ?: 80) - 1;
}

static void paint(const struct progress *progress, int64_t elapsed_ns)
{
	const uint64_t done = progress->done;
	const uint64_t total = progress->total;
	char amount[64] = "";
	char line[256];

	if (total)
		snprintf(amount, sizeof(amount), ": %d%%",
			 (int)(100.0 * (double)MIN(done, total) / (double)total));
	else if (done)
		snprintf(amount, sizeof(amount), ": %" PRIu64, done);
	snprintf(line, sizeof(line), "wardfs: %s%s (%" PRId64 " s)", progress->doing, amount,
		 elapsed_ns / NS_PER_SECOND);
	/* With the cursor left at its start, a guard's warning takes the line's place. */
	dprintf(STDERR_FILENO, WIPE_LINE "%.*s\r", usable_columns(), line);
}

static bool stops_within(struct progress *progress, int64_t wait_ns)
{
	const struct timespec deadline = timespec_from_ns(clock_monotonic_ns() + wait_ns);

	return sem_clockwait(&progress->stop, CLOCK_MONOTONIC, &deadline) == 0;
}

static void *keep_painting(void *context)
{
	struct progress *progress = context;
	const int64_t start_ns = clock_monotonic_ns();
	bool is_shown = false;

	for (int64_t wait_ns = DELAY_NS; !stops_within(progress, wait_ns); wait_ns = INTERVAL_NS) {
		is_shown = is_in_foreground();
		if (is_shown)
			paint(progress, clock_monotonic_ns() - start_ns);
	}
	if (is_shown)
		dprintf(STDERR_FILENO, WIPE_LINE);
	return NULL;
}

void progress_start(struct progress *progress, const char *doing)
{
	*progress = (struct progress){ .doing = doing };
	if (!terminal_is_capable(STDERR_FILENO))
		return;

	/* Without a painter the work goes on. */
	sem_init(&progress->stop, 0, 0);
	progress->is_running =
		thread_start_masked(&progress->painter, keep_painting, progress) == 0;
}

void progress_set(struct progress *progress, uint64_t done, uint64_t total)
{
	atomic_store_explicit(&progress->total, total, memory_order_relaxed);
	atomic_store_explicit(&progress->done, done, memory_order_relaxed);
}

void progress_stop(struct progress *progress)
{
	if (!progress->is_running)
		return;

	sem_post(&progress->stop);
	pthread_join(progress->painter, NULL);
	sem_destroy(&progress->stop);
	progress->is_running = false;
}
