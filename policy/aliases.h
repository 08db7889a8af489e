/*
 * The kernel follows symbolic links itself, so the guard only ever hears of a link's target. A path
 * is therefore judged under its own name and under each name that a link gives it, and the
 * strongest verdict holds. Only links that some rule could tell from their target are kept.
 */
#pragma once

#include "policy/policy.h"
#include "shared/fs/path_map.h"

struct aliases {
	struct path_map links;
	struct path_map targets;   /* and the links on the way to them */
	struct path_map unscanned; /* targets whose inodes the survey has yet to note */
};

/* A second name for all that is at or below TARGET. */
struct alias {
	const char *link;
	const char *target;
};

/* Whether a link at PATH would give its target, or anything in it, more protection. */
bool aliases_would_matter(const struct policy *policy, const char *path);

/* The rule that protects SUBJECT under the name that ALIAS gives it; or NULL. */
const struct rule *aliases_rule(const struct policy *policy, struct alias alias,
				const struct subject *subject);

int aliases_note_link(struct policy *policy, const char *path);
int aliases_note_gone(struct policy *policy, const char *path);
void aliases_release(struct aliases *aliases);

/* Adds to RET_LINKS every link that leads to, into or through PATH. */
int aliases_find_through(const struct aliases *aliases, const char *path,
			 struct path_map *ret_links);

void aliases_strengthen(const struct policy *policy, const struct subject *subject,
			struct verdict *verdict);
