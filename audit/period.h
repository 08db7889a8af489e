/* Times as people type them. */
#pragma once

#include <stdint.h>

#include "shared/base/error.h"

/* Both ends are included. "2026-03-01" is that whole day, "14:30" a minute, "2h" an instant. */
struct period {
	int64_t first_ms;
	int64_t last_ms;
};

/* Takes a date, a time of day or both, local unless zoned; or a duration before NOW_MS. */
int period_parse(const char *text, int64_t now_ms, struct period *ret_period, struct error *error);
