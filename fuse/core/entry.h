/* What the kernel is told about a file, and for how long it may rely on that. */
#pragma once

#include "fuse/core/place.h"

/* Gives the kernel one reference to NAME in FOLDER, which PLACE has found to exist. */
int entry_make(struct request *rq, struct node *folder, const char *name, struct place *place,
	       struct fuse_entry_param *ret_entry);

/* The same for the request's own name, which it has just made. PLACE has its status. */
int entry_make_new(struct request *rq, struct place *place, struct fuse_entry_param *ret_entry);

double entry_name_timeout(const struct guard *guard, const struct node *folder);

/* Readies STATUS for the kernel, and returns how long that may keep it. */
double entry_present(const struct guard *guard, struct node *node, struct stat *status);

/* An inode number that is unique even where the workspace spans several filesystems. */
ino_t entry_inode_number(const struct guard *guard, struct file_id id);

/* Sets the process's umask to the caller's, so that the filesystem weighs it against any ACL. */
void entry_adopt_umask(struct request *rq);
