/*
 * Record locks, forwarded to the file on disk so that they hold against other views and against
 * programs outside. Each owner gets a descriptor of its own, with open-file-description locks.
 *
 * SQLite's -shm file is shared through a mapping, which is coherent only within one view. So a view
 * that opens one locks all of it on disk, which keeps every other user out, and its own users'
 * locks are moved past that range. Guarded by guard->lock.
 */
#pragma once

#include <fcntl.h>

#include "fuse/core/request.h"

/* Never waits: -EAGAIN for a conflict. */
int locks_set(struct request *rq, uint64_t owner_id, const struct flock *lock);
int locks_test(struct request *rq, uint64_t owner_id, struct flock *lock);

/* Closing any descriptor of a file ends its owner's locks. */
void locks_drop_owner(struct guard *guard, struct node *node, uint64_t owner_id);

/* Ends the locks last taken through a handle that is already off its node's list. */
void locks_drop_handle(struct guard *guard, const struct handle *handle);

/* Visits the descriptors, other than those of handles, through which NODE is locked. */
void locks_each_fd(const struct node *node, void (*visit)(int fd, void *context), void *context);

/* Takes through TO_FD the record locks and the flock that FROM_FD holds on another file. */
int locks_copy(int from_fd, int to_fd);

/* For the request's node, open as FD, if its name is that of a -shm file. */
int locks_claim_shared_memory(struct request *rq, int fd);
bool locks_is_shared_memory(const struct node *node);
