/* Who is told of long work. */
#pragma once

#include <stdint.h>

/* DOING is a constant, or NULL at the end; TOTAL is 0 when unknown. A zeroed one hears nothing. */
struct observer {
	void (*report)(const char *doing, uint64_t done, uint64_t total);
};

static inline void observer_tell(const struct observer *observer, const char *doing, uint64_t done,
				 uint64_t total)
{
	if (observer->report)
		observer->report(doing, done, total);
}
