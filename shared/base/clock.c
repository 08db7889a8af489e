#include "shared/base/clock.h"

#include <stdio.h>

struct iso_time clock_format(struct timespec time)
{
	struct iso_time iso = { "unknown" };
	struct tm parts;

	if (gmtime_r(&time.tv_sec, &parts)) {
		const size_t length = strftime(iso.text, sizeof(iso.text), "%FT%T", &parts);

		snprintf(iso.text + length, sizeof(iso.text) - length, ".%03dZ",
			 (int)(time.tv_nsec / NS_PER_MS));
	}
	return iso;
}
