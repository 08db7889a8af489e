/* Keeps the journal of a workspace, over all its runs, within maxJournalBytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Whether PATH lies in a dependency or build folder. Content there is "spare": it can be made
 * again, so the journal drops it first.
 */
bool budget_is_spare(const char *path);

/*
 * Drops what it takes to fit NEEDED more bytes: spare content, then finished runs, oldest first.
 * Nothing goes if that would not be enough, and for SPARE bytes only finished runs' spare content.
 * Returns the room that there is now, or a negative errno.
 */
int64_t budget_make_room(int journal_fd, int64_t max_bytes, int64_t needed, bool spare);

/* A run that changed nothing stays on the list until this many more have ended. */
#define IDLE_RUNS_KEPT 100
void budget_forget_idle(int journal_fd, uint64_t ended_number);
