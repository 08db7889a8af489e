/*
 * What other holders' reservations keep one view from changing. Like the policy, it knows nothing
 * of FUSE and serves one thread at a time. Ask the policy first, whose refusals give less away.
 *
 * Every check starts by comparing the board's generation with that of its own copy of the table.
 * While no other holder has anything, that is all it does.
 *
 * Where two reservations cover a path, the older counts. They are then one holder's, unless the
 * path is hidden from the later one.
 */
#pragma once

#include <sys/queue.h>

#include "policy/fs_change.h"
#include "policy/policy.h"
#include "team/reserve/board.h"

struct fence;

/* A change, from before its check until it is done. A new reservation waits for it. */
struct passage {
	TAILQ_ENTRY(passage) in_fence;
	uint64_t mark; /* for the seat; 0 outside, and at first */
};

/* For an onlooker, who holds nothing. POLICY must outlive the fence. */
int fence_open(struct policy *policy, const char *state_folder, struct fence **ret_fence,
	       struct error *error);
void fence_close(struct fence *fence);
DEFINE_SCOPED(struct fence, fence_close)

/* Makes it the fence of a guard's RUN. A view whose agent has no name is a holder of its own. */
int fence_join(struct fence *fence, uint64_t run, struct error *error);

/* For an agent that had no name and has taken one. It stays a holder of its own. */
void fence_show_as(struct fence *fence, const char *name);

/* Its functions need no lock. */
const struct board *fence_board(const struct fence *fence);

/* Both may be repeated. */
void fence_enter(struct fence *fence, struct passage *passage);
void fence_leave(struct fence *fence, struct passage *passage);

/* Whether any check could refuse. The checks ask this themselves. */
bool fence_is_up(struct fence *fence);

/* Each gives 0 or a negative errno; for a reservation, with REFUSAL filled in. */
int fence_check(struct fence *fence, const struct deed *deed, struct refusal *refusal);

/* For a change to a file by whatever names it has. */
int fence_check_file(struct fence *fence, const struct stat *status, struct refusal *refusal);

/*
 * Checking a file that has several names may take a walk of the reserved folders. This does a few
 * milliseconds of that, for a caller that would rather come again. True once no more is needed.
 */
bool fence_gather_some(struct fence *fence);

/* For writing to PATH, which need not exist and may go through links. */
int fence_check_path(struct fence *fence, const char *path, struct refusal *refusal);

/* Adds to what explain_path has said of PATH. False when out of memory. */
bool fence_explain(struct fence *fence, const char *path, cJSON *explanation);

/* Changes whenever a file that was free may have become reserved, but for our own renames. */
unsigned fence_epoch(const struct fence *fence);

/*
 * After a rename or link, which may have given a reserved name to a file that others have open or
 * linked. With no DEED, after any number of them.
 */
void fence_note_move(struct fence *fence, const struct deed *deed);

/* Of the table that the last check went by. */
uint32_t fence_generation(const struct fence *fence);

/* While the view has files that can be mapped, later generations wait for their changed pages. */
void fence_show_pages(struct fence *fence, uint32_t written_back_for);
void fence_show_no_pages(struct fence *fence);

/* After a refusal: whether the reservation that gave it is still waiting for those pages. */
bool fence_awaits_pages(const struct fence *fence);

/* Then they may go ahead all the same, and this has it wait for their PASSAGE too. */
void fence_backdate(struct fence *fence, struct passage *passage);
