/* Limits as people write them: 1.5h, 1m30s, 512M, "2 GiB". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct quantity {
	const struct unit *units; /* NULL for a duration */
	int64_t least;
	int64_t most;
	const char *wanted; /* completes "it must be" */
	int64_t unit_ns;    /* what a duration is counted in */
};

extern const struct quantity quantity_bytes;
extern const struct quantity quantity_count;
extern const struct quantity quantity_millicores;
extern const struct quantity quantity_nanoseconds;
extern const struct quantity quantity_seconds;

bool quantity_parse(const struct quantity *quantity, const char *text, int64_t *ret_value);

/* Also takes a zero, which in a file stands for no limit. */
bool quantity_parse_or_zero(const struct quantity *quantity, const char *text, int64_t *ret_value);
