/*
 * The guard takes back changes of its own run, as more steps of that run: a batch's, or those that
 * the agent asks it to. It works on the real folder, as wardfs undo does, and holds its lock only
 * for one change of a name at a time. The callers here do not hold it.
 */
#pragma once

#include "fuse/core/watcher.h"
#include "journal/plan.h"

/* The guard's own run, as a reader of the journal sees it. */
struct reversal {
	struct watcher *watcher;
	uint64_t call; /* for the audit */
	struct journal journal;
	struct plan plan;
};

#define REVERSAL_INIT(of_watcher, for_call)                                          \
	{                                                                            \
		.watcher = (of_watcher), .call = (for_call), .journal = JOURNAL_INIT \
	}

int reversal_open(struct reversal *reversal);
void reversal_release(struct reversal *reversal);
#define auto_reversal scoped(reversal_release)

/*
 * Opens, plans and carries out the rollback of an open batch, and ends that. One that fails stays
 * open in the journal, for the next start to try again.
 */
int reversal_roll_back(struct reversal *reversal, uint64_t batch);

/* Plans an undo for the agent, which leaves whatever policy would not let it change itself. */
int reversal_plan(struct reversal *reversal, const char *checkpoint, struct choice choice);
int reversal_carry_out(struct reversal *reversal);
