/*
 * A change to the content of the request's node, within the size limits:
 *
 *	change_prepare, change_start, the system call, change_finish
 *
 * The guard is unlocked between start and finish, unless the file's exemption is provisional: then
 * nobody may see it changed before policy_vouch has renewed that exemption.
 */
#pragma once

#include <sys/uio.h>

#include "fuse/core/place.h"

struct change {
	int fd;
	const struct rule *provisional;
	const struct iovec *whole; /* what a write at the very start puts there */
	struct stat status;	   /* before the change; after it, once finished */
	int64_t claimed_bytes;
};

int change_prepare(struct request *rq, struct change *change);

/* For a change through the request's handle, which is judged again if need be. */
int change_prepare_handle(struct request *rq, struct change *ret_change);

/* END is how far the file may reach afterwards. */
int change_start(struct request *rq, struct change *change, off_t end);
void change_finish(struct request *rq, struct change *change);

/* Truncates, in all four steps. */
int change_truncate(struct request *rq, struct change *change, off_t size);

/* Ends a change to the attributes, whose call gave RESULT, and brings PLACE's status up to date. */
int change_finish_attributes(struct request *rq, struct place *place, int result);

/* Stops counting a deleted file's size against maxWriteBytes. NODE may be NULL. */
void change_refund(struct guard *guard, struct node *node, const struct stat *status);

/* Whether MODE would make a program run as its owner or group. */
static inline bool mode_is_set_id(mode_t mode)
{
	return mode & (S_ISUID | S_ISGID);
}
