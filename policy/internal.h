/* What the parts of the policy share. */
#pragma once

#include <limits.h>

#include "policy/exemptions.h"
#include "policy/links.h"
#include "policy/outward_links.h"
#include "policy/policy.h"
#include "policy/tree_scan.h"

struct policy {
	const struct config *config;
	struct rules *rules;
	int root_fd;
	char *mountpoint; /* NULL unless people reach the view by a path */
	bool jailed;
	const struct shown_paths *shown; /* NULL without a jail */
	char companion[PATH_MAX]; /* the other half of a worktree, which has a view too; or "" */
	char git[PATH_MAX];	  /* "" if there is none */
	unsigned epoch;
	unsigned hiding_epoch;
	struct path_map granted;
	struct path_map drafts;
	dev_t device; /* of the workspace */
	struct tree_scan tree_scan;
	struct aliases aliases;
	struct inodes inodes;
	struct exemptions exemptions;
	struct outward_links outward;
};

/* Adds a read-only default. */
int policy_protect(struct policy *policy, const char *path, enum rule_kind kind);

/* The rule for a path under its own name. */
const struct rule *policy_own_rule(const struct policy *policy, const struct subject *subject);

/* The verdict from names alone: the path's own, and those that links give it. */
struct verdict policy_judge_names(const struct policy *policy, const struct subject *subject);

/* The same, with the exemptions that look at the file. */
struct verdict policy_judge_path(struct policy *policy, const struct subject *subject);

static inline bool verdict_is_by_name(const struct verdict *verdict)
{
	return verdict->rule && verdict->rule->kind == RULE_BY_NAME;
}
