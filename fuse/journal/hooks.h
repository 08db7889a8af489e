/*
 * Every change that a request makes goes through here, so that what was there is kept first. Slow
 * keeping is done with the guard unlocked, after which no verdict can be relied on: so the request
 * is parked (REQUEST_PARKED), and starts over at once. Nothing may have been changed by then.
 */
#pragma once

#include "fuse/core/place.h"
#include "journal/format.h"

/*
 * A change to the request's node, which is open as FD, is: journal_keep, journal_changing, the
 * system call, journal_changed. EFFECT is STEP_WRITTEN, STEP_ALTERED or both.
 */
int journal_keep(struct request *rq, int fd, const struct stat *status, unsigned effect);
void journal_changing(struct request *rq, const struct stat *status, unsigned effect);
void journal_changed(struct request *rq, const struct stat *status);

/* After a private COPY has taken over PATH, and all other names of the request's node. */
void journal_replaced(struct request *rq, const char *path, const struct stat *original,
		      const struct stat *copy);

/* Around the call that makes the request's name. STATUS is NULL if that failed. */
int journal_creating(struct request *rq, const struct place *place);
void journal_created(struct request *rq, const struct stat *status);

/* A name, and the folder that it is in. */
struct named {
	const struct node *folder;
	const struct place *place;
};

/* These make the system call too. */
int journal_remove(struct request *rq, struct named name, int flags);
int journal_rename(struct request *rq, struct named from, struct named to, unsigned flags);
int journal_link(struct request *rq, const struct place *from, struct named to);
