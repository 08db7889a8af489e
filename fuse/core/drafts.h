/*
 * The drafts through which tool calls replace files. libfuse 3.14 has no O_TMPFILE, so
 * a draft needs a name, and the guard sees to it that the name does not last:
 *
 * - What is still there when its call ends, however that ends, is removed.
 * - Before a draft can exist, the state folder has a note of its path, which its guard keeps
 *   locked. A starting guard removes the draft of each note that nobody holds, unless a newer
 *   wardfs wrote it.
 * - The journal does not keep what is removed here. So a file that has been given a draft's name
 *   stays: the note also has the draft's inode, from before its first byte is written.
 *
 * Policy judges a draft as its target in this view, and hides it in every other. No view lists it.
 *
 * Guarded by guard->lock.
 */
#pragma once

#include "fuse/core/guard.h"
#include "fuse/core/request.h"
#include "shared/fs/draft.h"

#define DRAFT_NOTE_VERSION 1

struct draft_note {
	uint64_t version;
	uint64_t inode; /* 0 until the draft is made */
	char path[PATH_MAX];
};

struct guard_draft {
	struct draft_note note;
	char target[PATH_MAX];
	struct draft_basis basis;
	struct draft_name note_name;
	int note_fd;

	/* For the audit. */
	struct caller maker;
	bool is_unrecorded; /* it is there, and the audit has not said so */
	int64_t written;    /* -1 until it is closed */
	bool has_moved;
};

/* Opens the folder of notes, and removes what killed guards left in the workspace. */
int drafts_open(struct guard *guard, const char *state_folder, struct error *error);

/* Gives CALL a new draft for the file TARGET. -ESTALE if that does not agree with BASIS. */
int drafts_begin(struct guard *guard, struct guard_call *call, const char *target,
		 const struct draft_basis *basis);
void drafts_end(struct guard *guard, struct guard_call *call);

/* The steps of a draft that the guard writes itself, whose NOTE_FD starts out negative. */
int drafts_note_own(const struct guard *guard, struct guard_draft *draft, const char *target);
void drafts_note_inode(struct guard_draft *draft, ino_t inode);
void drafts_drop_note(const struct guard *guard, struct guard_draft *draft);

/* For each file or link that a request has made. */
void drafts_note_created(const struct request *rq, const char *path, ino_t inode);

/* -ESTALE if FROM is the caller's draft, and what it would replace is no longer its basis. */
int drafts_check_rename(const struct request *rq, const char *from, const struct stat *replaced);

/*
 * The audit shows a draft as what it stands for: nothing while it is being filled, and a write of
 * its target once it is renamed. A refusal names the target too. Failures and what any other caller
 * does are recorded as they are, and so is a draft that is linked, moved or left behind.
 *
 * Guarded by guard->lock.
 */

/* 1 if EVENT needs no record of its own; 0 if it does, perhaps under another path; or an errno. */
int draft_audit_take(struct guard *guard, struct audit_event *event);

struct guard_draft;
