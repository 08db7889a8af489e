/* Durations as people write them: "90s", "1h30m", "1.5 days", "250 ms". */
#pragma once

#include <stdbool.h>

/*
 * Reads the terms at the start of TEXT, and returns what follows them and their spaces, or NULL.
 * Units are ms, s, m, h, d and w or their longer names, in any letter case. A text that is just a
 * number is in seconds.
 *
 * IS_STRICT is for where a date could stand instead. It refuses a bare number, and the unit "M",
 * which could be months there.
 */
const char *duration_read(const char *text, bool is_strict, double *ret_ns);
