/*
 * A view's part in the journal: its run, the paths that it leaves out, and the keeping of what is
 * about to change.
 *
 * Every change that a request makes goes through here, so that what was there is kept first. Slow
 * keeping is done with the guard unlocked, after which no verdict can be relied on: so the request
 * is parked (REQUEST_PARKED), and starts over at once. Nothing may have been changed by then.
 */
#pragma once

#include "audit/log.h"
#include "fuse/core/nodes.h"
#include "journal/format.h"
#include "journal/recorder.h"
#include "policy/patterns.h"

struct place;
struct request;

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

/* Turns RECORDER_FULL or RECORDER_FAILED into a refusal, and returns its errno. */
int view_journal_refuse(const struct view_journal *journal, int result, struct refusal *refusal);

/*
 * A change to the request's node, which is open as FD, is: view_journal_keep,
 * view_journal_changing, the system call, view_journal_changed. EFFECT is STEP_WRITTEN,
 * STEP_ALTERED or both.
 */
int view_journal_keep(struct request *rq, int fd, const struct stat *status, unsigned effect);
void view_journal_changing(struct request *rq, const struct stat *status, unsigned effect);
void view_journal_changed(struct request *rq, const struct stat *status);

/* After a private COPY has taken over PATH, and all other names of the request's node. */
void view_journal_replaced(struct request *rq, const char *path, const struct stat *original,
			   const struct stat *copy);

/* Around the call that makes the request's name. STATUS is NULL if that failed. */
int view_journal_creating(struct request *rq, const struct place *place);
void view_journal_created(struct request *rq, const struct stat *status);

/* A name, and the folder that it is in. */
struct folder_entry {
	const struct node *folder;
	const struct place *place;
};

/* These make the system call too. */
int view_journal_remove(struct request *rq, struct folder_entry name, int flags);
int view_journal_rename(struct request *rq, struct folder_entry from, struct folder_entry to,
			unsigned flags);
int view_journal_link(struct request *rq, const struct place *from, struct folder_entry to);
