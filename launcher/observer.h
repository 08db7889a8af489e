/* A callback that is told how far long work has come: downloading, unpacking, installing. */
#pragma once

#include <stdint.h>

/* DOING is a constant, or NULL at the end. TOTAL is 0 when unknown. REPORT may be NULL. */
struct observer {
	void (*report)(const char *doing, uint64_t done, uint64_t total);
};

static inline void observer_tell(const struct observer *observer, const char *doing, uint64_t done,
				 uint64_t total)
{
	if (observer->report)
		observer->report(doing, done, total);
}
