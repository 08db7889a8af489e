/*
 * Installing git hooks that are installed already. Husky, lefthook and pre-commit write their hooks
 * anew at every install, some after removing them, and fail if they cannot. In a jailed view that
 * succeeds without letting anything new run on the person's machine:
 *
 * - A hook that is opened for writing is not truncated. One write of its whole content succeeds,
 *   and is not carried out. Any other write is refused.
 * - A hook that the view removed is put back, as it was, when its name is created again.
 *   The one file in .husky that husky removes, which policy lets nobody remove, just stays.
 * - Git LFS may make its own hooks, which the person's filter would install just the same.
 *
 * The functions that return a bool are asked after policy has refused, and lift that refusal.
 * Guarded by guard->lock.
 */
#pragma once

#include <stdbool.h>

#include "fuse/core/libfuse.h"

/* A larger hook is not rewritten, and one past that count is not put back. */
#define MAX_HOOK_BYTES (64 * KIB)
#define MAX_REMOVED_HOOKS 256

enum hook_rewrite {
	HOOK_REWRITE_NONE,
	HOOK_REWRITE_AWAITED,
	HOOK_REWRITE_AWAITED_FROM_LFS, /* the file was just made, and is empty */
	HOOK_REWRITE_JUDGED,
};

struct guard;
struct handle;
struct place;
struct request;

bool hook_rewrite_admits_open(struct request *rq, const struct place *place, int flags);

/* After hook_rewrite_admits_open: sets the request's handle, which cannot write. */
int hook_rewrite_open(struct request *rq, const struct place *place, int flags);

bool hook_rewrite_admits_creation(struct request *rq, const struct place *place, int flags);

/* After hook_rewrite_admits_creation: gives the file its former content and mode, if any. */
int hook_rewrite_restore(struct request *rq, const struct place *place, int fd);

/* After that: makes the request's new handle one that only rewrites. */
void hook_rewrite_await(struct request *rq, const struct place *place);

/* A write through such a handle. Returns its length. */
int hook_rewrite_write(struct request *rq, const struct iovec *data, off_t offset);

/* Whether a setattr is part of a rewrite, and is to succeed with no effect. */
bool hook_rewrite_skips_attributes(struct request *rq, const struct place *place,
				   const struct stat *wanted, int fields);

/* As place_permit for INTENT_DELETE, but keeps a hook's content. 1 if the file is to stay. */
int hook_rewrite_permit_removal(struct request *rq, struct place *place);

/* Records as refused an open that meant to leave its hook empty. */
void hook_rewrite_close(struct guard *guard, const struct handle *handle);
