/*
 * Keeps a change from reaching a file outside the workspace through a hard link.
 *
 * Before such a file is changed, a private copy takes over its names in the workspace: all of them,
 * since a request does not say which was used. To the kernel it stays the same file. Its nodes,
 * open descriptors and locks move to the copy, and the view shows the same inode number.
 *
 * Finding the names and copying are done with the guard unlocked, after which no verdict can be
 * relied on. So the request is then parked (REQUEST_PARKED), and starts over at once.
 */
#pragma once

#include "fuse/core/place.h"

/* False for a file that can have no name outside, which costs the calls below nothing more. */
bool hard_links_are_possible(const struct node *node, const struct stat *status);

/* Returns 0 once the request's node, which is open as FD, can be changed. */
int hard_links_break(struct request *rq, int fd, const struct stat *status,
		     const struct rule *provisional);

/*
 * As hard_links_break, for a change that only the owner may make or, with NEEDS_OWNER false, also a
 * writer.
 */
int hard_links_break_for_attributes(struct request *rq, const struct place *place,
				    bool needs_owner);

/* Returns 1 if the request's node has a name outside, after which nothing may be changed; or 0. */
int hard_links_lead_outside(struct request *rq, const struct stat *status);
