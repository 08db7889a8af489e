#include "team/reserve/sight.h"

#include "shared/text/text.h"
#include "team/reserve/claim.h"

static const struct rule *hiding_rule(struct policy *policy, const char *path)
{
	const struct subject subject = policy_subject(policy, path, true, NULL);
	const struct rule *rule = policy_judge(policy, &subject).rule;

	return rule_protection(rule) == PROTECTION_HIDDEN ? rule : NULL;
}

const struct rule *sight_hiding_rule(struct policy *policy, const char *pattern)
{
	char stem[PATH_MAX];

	text_copy(stem, MIN(claim_stem_length(pattern) + 1, sizeof(stem)), pattern);
	return hiding_rule(policy, stem);
}

bool sight_is_veiled(struct policy *policy, const struct reservation *reservation)
{
	const struct rule *rule = hiding_rule(policy, reservation->pattern);

	/* Taken as a name, any wildcard lies outside the allowed subdirectories. */
	return rule && (rule->kind != RULE_SUBDIRECTORIES ||
			sight_hiding_rule(policy, reservation->pattern));
}
