#pragma once

#include "journal/undo.h"
#include "shared/config/config.h"

/*
 * Rolls back the batches that killed guards left open, and says so on stderr. Whoever comes while
 * another is at it waits.
 */
int journal_recover(const char *state_folder, const struct config *config,
		    checkpoint_marker *mark_checkpoint, struct error *error);
