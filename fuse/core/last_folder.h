/*
 * The folder that the latest request worked in, kept open, since the next one nearly always names
 * it too. It is lent only while the policy's survey vouches that no folder has moved, so it is
 * exactly what opening its path again would give. Guarded by guard->lock.
 */
#pragma once

#include <limits.h>

#include "policy/policy.h"
#include "shared/fs/stamp.h"

struct last_folder {
	int fd; /* negative when there is none */
	unsigned borrowers;
	unsigned epoch;
	struct file_id id;
	char path[PATH_MAX];
};

/* Whether LAST is the folder ID at PATH. The policy must be up to date. */
bool last_folder_is(const struct last_folder *last, const struct policy *policy, struct file_id id,
		    const char *path);

/* Takes over FD, which was just opened as that folder, unless it returns false. */
bool last_folder_replace(struct last_folder *last, const struct policy *policy, struct file_id id,
			 const char *path, int fd);

/* An open folder keeps its removal from being reported. */
void last_folder_drop(struct last_folder *last);
