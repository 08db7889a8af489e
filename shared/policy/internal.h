/* What the parts of the policy share. */
#pragma once

#include "shared/policy/aliases.h"
#include "shared/policy/exemptions.h"
#include "shared/policy/inodes.h"
#include "shared/policy/policy.h"
#include "shared/policy/survey.h"

struct policy {
	const struct config *config;
	struct rules *rules;
	int root_fd;
	char *mountpoint; /* NULL unless people reach the view by a path */
	struct survey survey;
	struct aliases aliases;
	struct inodes inodes;
	struct exemptions exemptions;
};

/* The verdict from names alone: the path's own, and those that links give it. */
struct verdict policy_judge_names(const struct policy *policy, const struct subject *subject);

/* The same, with the exemptions that look at the file. */
struct verdict policy_judge_path(struct policy *policy, const struct subject *subject);

static inline bool verdict_is_by_name(const struct verdict *verdict)
{
	return verdict->rule && verdict->rule->kind == RULE_BY_NAME;
}
