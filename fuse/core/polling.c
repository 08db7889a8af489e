/* When the leader thread polls for the next request, and when it sleeps. */
#include "fuse/core/polling.h"

#include <linux/sched/types.h> /* which cannot be included beside <sched.h> */
#include <sys/syscall.h>
#include <unistd.h>

#include "shared/base/clock.h"
#include "shared/base/macros.h"

#define POLLING_NS (100 * NS_PER_US)
#define SHORTEST_TURN_NS (100 * NS_PER_US)

#define CROWDED_NS (500 * NS_PER_US) /* losing the core for this long means that others need it */
#define GAINS_WORTH_A_LOSS 256
#define SHORTEST_PAUSE_NS (8 * NS_PER_MS)
#define LONGEST_PAUSE_NS NS_PER_SECOND

bool polling_is_due(const struct polling *polling, int64_t idle_since_ns, int64_t now_ns)
{
	return now_ns - idle_since_ns < POLLING_NS && now_ns >= polling->resumes_ns;
}

void polling_note_request(struct polling *polling, int64_t now_ns)
{
	polling->gains += now_ns >= polling->resumes_ns;
}

void polling_note_yield(struct polling *polling, int64_t before_ns, int64_t after_ns)
{
	if (after_ns - before_ns <= CROWDED_NS)
		return;

	/* A build asks in bursts, so it is requests that count, and not the time between losses. */
	const bool is_lasting = polling->gains < GAINS_WORTH_A_LOSS &&
				before_ns - polling->resumes_ns < LONGEST_PAUSE_NS;

	polling->pause_ns = is_lasting ? MIN(4 * polling->pause_ns, LONGEST_PAUSE_NS) : 0;
	polling->pause_ns = MAX(polling->pause_ns, SHORTEST_PAUSE_NS);
	polling->resumes_ns = after_ns + polling->pause_ns;
	polling->gains = 0;
}

void polling_ask_for_short_turns(void)
{
	struct sched_attr attributes;

	if (syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) < 0)
		return;
	attributes.sched_runtime = SHORTEST_TURN_NS;
	syscall(SYS_sched_setattr, 0, &attributes, 0);
}
