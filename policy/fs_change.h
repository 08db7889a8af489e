/* What policy says of a change that does not come as a request. */
#pragma once

#include "policy/policy.h"

/* The journal stores these numbers. */
enum step_kind {
	STEP_CHECKPOINT, /* the path is its name */
	STEP_BATCH,	 /* pending while it is open, cancelled once it is rolled back */
	STEP_CREATE,	 /* in an undo, the inode in BEFORE is the one that it stands in for */
	STEP_CHANGE, /* to the file itself, as the flags tell; with none, it only describes it */
	STEP_REMOVE,
	STEP_MOVE,
	STEP_EXCHANGE,
	STEP_LINK,
	STEP_KINDS,
};

/* One change that is about to be made. */
struct fs_change {
	enum step_kind kind;
	const char *path;
	const struct stat *status; /* NULL for what is created */
	const char *path2;	   /* the new name, or a new symbolic link's text */
	mode_t mode;		   /* afterwards, for what is created or changed */
};

/* Stats PATH. False if it is missing, or in the state folder, where a stat could deadlock. */
bool fs_change_stat(const struct policy *policy, const char *path, struct stat *ret_status);

/* As for the request that would make the change: 0, or a negative errno with REFUSAL filled in. */
int fs_change_check(struct policy *policy, const struct fs_change *fs_change,
		    struct refusal *refusal);

/*
 * A rollback to just how things were needs no verdict, and may restore what could only be deleted,
 * such as a git hook. This is for one during whose batch other work may have given a path a new
 * meaning, by making a repository around it, say.
 */
bool fs_change_may_roll_back(struct policy *policy, const struct fs_change *fs_change);

/* Whether the agent may read what PATH holds, or would hold. No link is followed. */
bool fs_change_may_read(struct policy *policy, const char *path);
