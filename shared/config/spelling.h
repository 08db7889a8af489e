/* Which known name someone meant, for "did you mean". */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Start with only TYPED set, and offer every known name. */
struct spelling {
	const char *typed;
	char nearest[64];
	size_t edits; /* from TYPED to NEAREST; letter case and punctuation count for nothing */
};

void spelling_offer(struct spelling *spelling, const char *known);

/* Whether the nearest name is so near that the typed one is surely a slip. */
bool spelling_is_slip(const struct spelling *spelling);
