/*
 * Whether a change to the tree is allowed. The answer has two parts: the verdict on the path itself
 * (policy_permit), and the rules about what the change would bring about (fs_change_check_effects).
 *
 * A request gets the first from its place, since it may have to wait for the person's consent, and
 * then asks for the second. An undo or a batch's plan gets both from fs_change_check.
 */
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

struct carried;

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

/* The paths of a change, as policy has classified them. */
struct fs_change_subjects {
	const struct subject *at; /* its PATH */
	const struct subject *to; /* the new name, for a rename or hard link */
	struct carried *carried;  /* filled in for a rename; see moves.h */
};

/*
 * Refuses a change that would plant a repository, lead a link astray, hide a folder from the next
 * scan, or weaken a verdict. For a rename or hard link this is the whole check. Returns 0, or a
 * negative errno with REFUSAL filled in.
 */
int fs_change_check_effects(struct policy *policy, const struct fs_change *change,
			    const struct fs_change_subjects *subjects, struct refusal *refusal);

/* Whether the verdict on SUBJECT allows INTENT. Nothing is recorded, and nobody is asked. */
bool fs_change_is_permitted(struct policy *policy, const struct subject *subject,
			    enum intent intent);

/* Both parts, for a change that is no request. Returns as fs_change_check_effects does. */
int fs_change_check(struct policy *policy, const struct fs_change *change, struct refusal *refusal);

/*
 * A rollback to just how things were needs no verdict, and may restore what could only be deleted,
 * such as a git hook. This is for one during whose batch other work may have given a path a new
 * meaning, by making a repository around it, say.
 */
bool fs_change_may_roll_back(struct policy *policy, const struct fs_change *change);

/* Whether the agent may read what PATH holds, or would hold. No link is followed. */
bool fs_change_may_read(struct policy *policy, const char *path);
