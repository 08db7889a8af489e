/*
 * The kernel follows symbolic links itself, so the guard only ever hears of a link's target. A path
 * is therefore judged under its own name and under each name that a link gives it, and the
 * strongest verdict holds. Only links that some rule could tell from their target are kept.
 */
#pragma once

#include "shared/base/path_map.h"
#include "shared/policy/policy.h"

struct aliases {
	struct path_map links;
	struct path_map targets; /* and the links on the way to them */
	bool outdated;		 /* TARGETS must be worked out again */
};

/* Whether a link at PATH would give its target, or anything in it, more protection. */
bool aliases_would_matter(const struct policy *policy, const char *path);

/* The rule that protects TARGET under PATH, a name that runs through a link; or NULL. */
const struct rule *aliases_rule(const struct policy *policy, const char *path,
				const struct subject *target);

int aliases_note_link(struct policy *policy, const char *path);
void aliases_note_gone(struct aliases *aliases, const char *path);
int aliases_rebuild(struct policy *policy);
void aliases_release(struct aliases *aliases);

bool aliases_lead_to(const struct aliases *aliases, const char *path);

void aliases_strengthen(const struct policy *policy, const struct subject *subject,
			struct verdict *verdict);
