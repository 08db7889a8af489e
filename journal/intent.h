/*
 * What the undo at work was asked to do, kept in the journal until it ends. An undo sets names
 * aside to make way, and they hold the person's files, so they cannot just be swept. If it is
 * killed meanwhile, the next start finishes it. One that was stopped at another moment stays
 * stopped.
 */
#pragma once

#include "journal/undo.h"

/* Both need undo_lock. Without room for the note an undo still goes ahead: it may make some. */
void intent_note(const struct journal *journal, const struct history_query *query,
		 const struct choice *choice);
void intent_forget(const struct journal *journal);

/* Says what it did or could not do. It never keeps a run from starting. */
void intent_recover(int journal_fd, const char *state_folder, const struct undo_options *options);
