/*
 * What other holders' reservations keep one view from changing. Like the policy, it knows nothing
 * of FUSE and serves one thread at a time. Ask the policy first, whose refusals give less away.
 *
 * Every check starts by comparing the store's generation with that of its own copy of the table.
 * While no other holder has anything, that is all it does.
 *
 * Where two reservations cover a path, the older counts. They are then one holder's, unless the
 * path is hidden from the later one.
 */
#pragma once

#include <sys/queue.h>

#include "policy/fs_change.h"
#include "policy/policy.h"
#include "team/reserve/store.h"

struct enforcer;

/* A change, from before its check until it is done. A new reservation waits for it. */
struct pending_change {
	TAILQ_ENTRY(pending_change) in_enforcer;
	uint64_t mark; /* for guard_slot.change; 0 unless entered */
};

/* Until enforcer_join it holds nothing, as suits wardfs explain. POLICY must outlive it. */
int enforcer_open(struct policy *policy, const char *state_folder, struct enforcer **ret_enforcer,
		  struct error *error);
void enforcer_close(struct enforcer *enforcer);
DEFINE_SCOPED(struct enforcer, enforcer_close)

/* Takes a slot in the store for a guard's RUN. A view with a nameless agent is its own holder. */
int enforcer_join(struct enforcer *enforcer, uint64_t run, struct error *error);

/* For an agent that had no name and has taken one. It stays a holder of its own. */
void enforcer_show_as(struct enforcer *enforcer, const char *name);

/* The store's functions need no lock. */
const struct reservation_store *enforcer_reservation_store(const struct enforcer *enforcer);

/* These bracket a change. Both may be repeated. */
void enforcer_enter(struct enforcer *enforcer, struct pending_change *pending);
void enforcer_leave(struct enforcer *enforcer, struct pending_change *pending);

/* Whether any check could refuse. The checks ask this themselves. */
bool enforcer_is_active(struct enforcer *enforcer);

/* Each gives 0 or a negative errno; for a reservation, with REFUSAL filled in. */
int enforcer_check(struct enforcer *enforcer, const struct fs_change *change,
		   struct refusal *refusal);

/* For a change to a file by whatever names it has. */
int enforcer_check_file(struct enforcer *enforcer, const struct stat *status,
			struct refusal *refusal);

/*
 * Checking a file that has several names may take a walk of the reserved folders. This does a few
 * milliseconds of that, for a caller that would rather come again. True once no more is needed.
 */
bool enforcer_scan_some(struct enforcer *enforcer);

/* For writing to PATH, which need not exist and may go through links. */
int enforcer_check_path(struct enforcer *enforcer, const char *path, struct refusal *refusal);

/* Adds to what explain_path has said of PATH. False when out of memory. */
bool enforcer_explain(struct enforcer *enforcer, const char *path, cJSON *explanation);

/* A count that changes whenever a free file may have become reserved, but by our own renames. */
unsigned enforcer_epoch(const struct enforcer *enforcer);

/*
 * After a rename or link, which may have given a reserved name to a file that others have open or
 * linked. With NULL for CHANGE, after any number of them.
 */
void enforcer_note_move(struct enforcer *enforcer, const struct fs_change *change);

/* The generation of the table that the last check used. */
uint32_t enforcer_generation(const struct enforcer *enforcer);

/* While the view has files that can be mapped, later generations wait for their changed pages. */
void enforcer_show_pages(struct enforcer *enforcer, uint32_t written_back_for);
void enforcer_show_no_pages(struct enforcer *enforcer);

/* After a refusal: whether the reservation that gave it is still waiting for those pages. */
bool enforcer_awaits_pages(const struct enforcer *enforcer);

/* Call if enforcer_awaits_pages: the write may proceed, and the reservation waits for PENDING. */
void enforcer_backdate(struct enforcer *enforcer, struct pending_change *pending);
