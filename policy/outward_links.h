/*
 * Whether a symbolic link that is made or moved may lead where it does. An agent must not leave one
 * by which the person's own tools would read or overwrite what the agent itself cannot reach.
 *
 * Where a link leads can change afterwards, in two ways, and both are covered for the run:
 * - A name before a ".." in its text becomes a link. Such a name may not become a new link.
 * - Its target in an --allow-write folder, where no guard sees, becomes a link. Such targets are
 *   checked again at the end.
 */
#pragma once

#include "policy/policy.h"
#include "shared/fs/path_map.h"

/* Of each kind of record. Past it a removed link is forgotten, and the other links are refused. */
#define OUTWARD_MAX_RECORDS 10000

struct outward_links {
	struct path_map removed; /* by workspace path, with where each led */
	struct path_map turns;	 /* workspace paths that a link's text leaves by ".." */
	struct path_map writable_targets;
};

/* For a new link at workspace path LINK. FROM is the path that it has now, or NULL. */
int outward_check(struct policy *policy, const char *from, const char *link, const char *text,
		  struct refusal *refusal);

/* Lets the link that is at LINK now be put back, as git does at a checkout. */
void outward_note_removal(struct policy *policy, const char *link);

/* Once the jail has ended, removes links in --allow-write folders that redirect ours outside. */
void outward_check_targets(struct policy *policy);

void outward_release(struct outward_links *links);
