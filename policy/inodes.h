/* The inodes that have a blocked name, so that their other hard links are refused too. */
#pragma once

#include "policy/policy.h"
#include "shared/fs/path_map.h"
#include "shared/fs/stamp.h"

struct blocked_name {
	struct path_key key;
	struct file_id id;
	struct blocked_name *same_inode; /* a ring */
};

struct inodes {
	struct path_map names;
	void *by_id; /* one of each ring */
};

int inodes_note(struct inodes *inodes, const char *path, const struct stat *status);
void inodes_note_gone(struct inodes *inodes, const char *path);
void inodes_release(struct inodes *inodes);

/* One of the ring of that file's names, or NULL. */
const struct blocked_name *inodes_find(const struct inodes *inodes, const struct stat *status);

void inodes_strengthen(struct policy *policy, const struct subject *subject,
		       struct verdict *verdict);
