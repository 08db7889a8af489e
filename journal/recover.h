/* Finishes what killed processes left undone in a journal. */
#pragma once

#include "journal/undo.h"
#include "shared/config/config.h"

/*
 * Finishes a killed undo, rolls back the batches that killed guards left open, and says so on
 * stderr. A second caller waits for the first.
 */
int journal_recover(const char *state_folder, const struct config *config,
		    checkpoint_marker *mark_checkpoint, struct error *error);
