/*
 * Carries out a plan, as a run of its own: what it replaces is kept, so it can be undone, and a
 * later plan knows how far a killed one came.
 */
#pragma once

#include "journal/hands.h"

#define UNDO_ASIDE_PREFIX \
	".wardfs-undo-" /* of the name that something has while it is in the way */

struct undo_options {
	const char *agent;
	bool audited;
};

/*
 * A workspace's undos take turns: hold this from before the plan until the journal is released.
 * -EPROTO while one that a newer wardfs began is unfinished.
 */
int undo_lock(const struct journal *journal, struct error *error);

/* What cannot be done is added to the plan's actions, and the rest goes on. */
int undo_perform(struct plan *plan, const struct undo_options *options, uint64_t *ret_run,
		 struct error *error);

/* The same as part of the run that HANDS record in. */
int undo_carry_out(struct plan *plan, struct hands *hands);
