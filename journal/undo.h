/*
 * Carries out a plan, as a run of its own: what it replaces is kept, so it can be undone, and a
 * later plan knows how far a killed one came.
 */
#pragma once

#include "journal/undo_ops.h"

/* Starts the name that a file has while it is in the way of one that is restored. */
#define UNDO_ASIDE_PREFIX ".wardfs-undo-"

/* Has the guard of a live run mark a checkpoint. */
typedef int checkpoint_marker(const char *state_folder, uint64_t run, const char *name);

struct undo_options {
	const char *agent;
	bool audited;
	checkpoint_marker *mark_checkpoint;
};

/*
 * Lets one undo at a time work in a workspace. Take it before the plan; it lasts until the journal
 * is released. -EPROTO while one that a newer wardfs began is unfinished.
 */
int undo_lock(const struct journal *journal, struct error *error);

/*
 * QUERY and FILTER are what PLAN was made from. What cannot be done is added to the plan's actions,
 * and the rest goes on.
 */
int undo_perform(struct undo_plan *plan, const struct history_query *query,
		 const struct path_filter *filter, const struct undo_options *options,
		 uint64_t *ret_run, struct error *error);

/* As undo_perform, but within the run that UNDO records in. */
int undo_carry_out(struct undo_plan *plan, struct undo_context *undo);

/*
 * Finishes an undo that was killed while it had names set aside, which hold the person's files. One
 * that was killed at another moment stays stopped. Logs what it did or could not do, and never
 * keeps a run from starting.
 */
void undo_finish_killed(int journal_fd, const char *state_folder,
			const struct undo_options *options);
