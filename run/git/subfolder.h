/*
 * Git for a workspace that is a subfolder of a checkout.
 *
 * With the person's index, git would take every file outside the workspace for deleted. So the jail
 * gets what a linked worktree has: a record with its own HEAD and index, here a sparse one, and the
 * shared history through a view. That HEAD starts detached, and git itself refuses to move a branch
 * that the person has checked out, so their HEAD, index and other files never disagree.
 */
#pragma once

#include "jail/jail.h"
#include "policy/git/files.h"
#include "run/git/repository.h"

/* Starts zeroed. */
struct subfolder {
	char record[PATH_MAX]; /* in the workspace's state; empty until it is made */
	int lock_fd;	       /* on the record, while it is in use */
	char start[GIT_OBJECT_ID_SIZE];
	char view_place[PATH_MAX]; /* where the common directory's view goes in the jail */
};

/* Whether HEAD tracks the workspace as a folder. */
bool subfolder_is_tracked(const struct repository *repository);

/* Makes the record, and puts it where git will look. Call it after external_files_lay_out. */
int subfolder_lay_out(struct subfolder *subfolder, const struct repository *repository,
		      struct jail_spec *spec, struct error *error);

/* Says how to take the commits that were made in the jail. */
void subfolder_report(const struct subfolder *subfolder, const struct repository *repository);

void subfolder_release(struct subfolder *subfolder);
