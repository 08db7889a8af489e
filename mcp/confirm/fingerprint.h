/*
 * Digests that add up, so that a set has the same one in any order. They are keyed with a secret of
 * this process, without which nobody can choose two sets with the same sum.
 */
#pragma once

#include <stdint.h>

#include "shared/json/json.h"

/* Zeroed, it is that of the empty set. */
struct fingerprint {
	uint64_t words[2];
};

/* Adds one member to SUM. TAG tells apart members with the same bytes. */
int fingerprint_add(struct fingerprint *sum, uint64_t tag, const void *bytes, size_t length);

/* Adds VALUE with its key. The order of an object's members does not count; an array's does. */
int fingerprint_add_json(struct fingerprint *sum, const cJSON *value);

static inline bool fingerprint_equal(struct fingerprint a, struct fingerprint b)
{
	return a.words[0] == b.words[0] && a.words[1] == b.words[1];
}
