/* What a call would delete or overwrite. Any number of paths take the same, small memory. */
#pragma once

#include "mcp/confirm/fingerprint.h"

#define LOSSES_MAX_NAMED 40

enum loss_kind {
	LOSS_DELETE,
	LOSS_OVERWRITE,
	LOSS_KIND_COUNT,
};

struct loss {
	enum loss_kind kind;
	char *path;
	int64_t within; /* how many more were added below it */
};

/* Starts out zeroed, and serves one thread at a time. */
struct losses {
	struct loss named[LOSSES_MAX_NAMED];
	size_t named_count;
	int64_t unnamed_count;
	int64_t counts[LOSS_KIND_COUNT];
	int64_t bytes;
	struct fingerprint fingerprint; /* of every kind and path */
	int failure; /* of the first losses_add that failed; confirm reports it */
};

/*
 * PATH is a workspace path, and BYTES its size, or 0 for a folder. Add everything in a folder that
 * goes, so that a newcomer there is noticed; add the folder first, so that it is shown as one line.
 */
void losses_add(struct losses *losses, enum loss_kind kind, const char *path, int64_t bytes);

void losses_clear(struct losses *losses);
#define auto_losses scoped(losses_clear)

static inline bool losses_are_none(const struct losses *losses)
{
	return losses->counts[LOSS_DELETE] + losses->counts[LOSS_OVERWRITE] == 0;
}

/* The totals, then a line for each named path, escaped. NULL when out of memory. */
char *losses_describe(const struct losses *losses);
