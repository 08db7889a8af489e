#include "fuse/core/polling.h"

#include <criterion/criterion.h>

#include "shared/base/clock.h"

#define START_NS (100 * NS_PER_SECOND)

/* After WAIT_NS of polling again and this many REQUESTS, loses the core. Gives the pause in ms. */
static int64_t lose_core(struct polling *polling, int64_t wait_ns, int requests)
{
	const int64_t lost_ns = (polling->resumes_ns ?: START_NS) + wait_ns;
	const int64_t back_ns = lost_ns + 2 * NS_PER_MS;
	int64_t now_ns = back_ns;

	while (requests-- > 0)
		polling_note_request(polling, lost_ns);
	polling_note_yield(polling, lost_ns, back_ns);
	for (; !polling_is_due(polling, now_ns, now_ns); now_ns += NS_PER_MS)
		polling_note_request(polling, now_ns);
	return (now_ns - back_ns) / NS_PER_MS;
}

Test(polling, ends_soon_after_the_last_request)
{
	struct polling polling = { 0 };

	polling_note_yield(&polling, START_NS, START_NS + 5 * NS_PER_US);
	cr_assert(polling_is_due(&polling, START_NS, START_NS + 99 * NS_PER_US));
	cr_assert_not(polling_is_due(&polling, START_NS, START_NS + 100 * NS_PER_US));
}

Test(polling, pauses_ever_longer_for_a_build_that_asks_in_bursts)
{
	static const int64_t pauses_ms[] = { 8, 32, 128, 512, 1000, 1000 };
	struct polling polling = { 0 };

	for (size_t i = 0; i < sizeof(pauses_ms) / sizeof(*pauses_ms); i++)
		cr_assert_eq(lose_core(&polling, 40 * NS_PER_MS, 100), pauses_ms[i]);
}

Test(polling, pauses_briefly_once_it_has_paid_or_the_machine_was_quiet)
{
	struct polling polling = { 0 };

	lose_core(&polling, 0, 0);
	cr_assert_eq(lose_core(&polling, NS_PER_MS, 1000), 8);
	cr_assert_eq(lose_core(&polling, NS_PER_MS, 0), 32);
	cr_assert_eq(lose_core(&polling, 2 * NS_PER_SECOND, 0), 8);
}
