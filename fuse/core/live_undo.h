/*
 * Undo inside a running guard, which takes back changes of its own run as more steps of that run: a
 * batch's, or those that the agent asks it to. It works on the real folder, as wardfs undo does,
 * and holds the guard's lock only for one change of a name at a time. Callers must not hold it.
 */
#pragma once

#include "fuse/core/watcher.h"
#include "journal/plan.h"

/* The guard's own run, as a reader of the journal sees it. */
struct live_undo {
	struct watcher *watcher;
	uint64_t call; /* for the audit */
	struct journal journal;
	struct undo_plan plan;
};

#define LIVE_UNDO_INIT(of_watcher, for_call)                                         \
	{                                                                            \
		.watcher = (of_watcher), .call = (for_call), .journal = JOURNAL_INIT \
	}

int live_undo_open(struct live_undo *undo);
void live_undo_release(struct live_undo *undo);
#define auto_live_undo scoped(live_undo_release)

/*
 * Opens, plans and carries out the rollback of an open batch, and ends that. One that fails stays
 * open in the journal, for the next start to try again.
 */
int live_undo_roll_back(struct live_undo *undo, uint64_t batch);

/* Plans an undo for the agent, which leaves whatever policy would not let it change itself. */
int live_undo_plan(struct live_undo *undo, const char *checkpoint, struct path_filter choice);
int live_undo_carry_out(struct live_undo *undo);
