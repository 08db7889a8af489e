/*
 * Moves records from a spool into the database, each exactly once: the position to go on from is
 * read and written in the transaction that adds them. So a process may be killed at any moment,
 * and several may commit the same orphan.
 */
#pragma once

#include "audit/spool.h"
#include "shared/sqlite/store.h"

/*
 * Commits one group from the spool of a live run. The ring before *RET_POSITION is then free.
 * Returns 1 if the group was full, else 0.
 */
int commit_group(struct store *store, struct spool *spool, uint64_t *ret_position,
		 struct error *error);

/* Commits the rest of a spool that nobody appends to, and the end of its run, and retires it. */
int commit_rest(struct store *store, struct spool *spool, struct error *error);
