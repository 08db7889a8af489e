/*
 * Holds requests to other agents' reservations. A request that has passed one of these counts as
 * a change in progress until it ends, so a new reservation waits for it.
 */
#pragma once

#include "fuse/core/place.h"

/* For an INTENT that policy has allowed on PLACE. */
int reserved_check_place(struct request *rq, const struct place *place, enum intent intent);

/* For a rename, link or new symbolic link. */
int reserved_check_fs_change(struct request *rq, struct fs_change fs_change);

/* For a change through the request's handle, whose file has STATUS. */
int reserved_check_handle(struct request *rq, const struct stat *status);

/* Whether a new reservation of HANDLE's file is waiting for its changed pages. */
bool reserved_awaits_pages(struct guard *guard, const struct handle *handle);

/* What a handle keeps, so that it is not checked again while nothing has changed. */
unsigned reserved_epoch(const struct guard *guard);
