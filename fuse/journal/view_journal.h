/* A view's part in the journal: its run, and the paths that it leaves out. */
#pragma once

#include "audit/log.h"
#include "journal/recorder.h"
#include "policy/patterns.h"

struct view_journal {
	struct recorder *recorder;
	struct patterns excluded;
	unsigned open_batches;

	/* Fixed while it serves. */
	uint64_t run;
	char state_folder[PATH_MAX];
};

/* JOURNAL starts zeroed, and has to be closed whatever the result. */
int view_journal_open(struct view_journal *journal, const struct config *config,
		      const struct audit_run *run, struct error *error);
void view_journal_close(struct view_journal *journal);

/* Words RECORDER_FULL or RECORDER_FAILED as a refusal, and returns its errno. */
int view_journal_refuse(const struct view_journal *journal, int result, struct refusal *refusal);

bool view_journal_excludes(const struct view_journal *journal, const char *path, bool is_folder);

/*
 * Drops the patterns that exclude PATH, for the rest of the run. Else a folder could be moved
 * there and deleted, and be lost.
 */
void view_journal_include(struct view_journal *journal, const char *path, bool is_folder);
