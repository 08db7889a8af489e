/* The checker custom-rules, which runs the queries that the setting ruleFiles names. */
#pragma once

#include "checks/core/check.h"

#define CUSTOM_MAX_RULES 256

struct custom_rules;

/*
 * Reads the files, once and for all. A mistake in one is kept, and reported wherever that rule
 * would have run, so that the other checkers still answer.
 */
int custom_rules_load(const struct config *config, struct custom_rules **ret_rules);
void custom_rules_free(struct custom_rules *rules);

/* Compiles every query for each of its languages, and gives the first mistake. */
int custom_rules_verify(struct custom_rules *rules, struct error *error);

/* The rule with this name, or NULL. */
const struct check_rule *custom_rules_find(const struct custom_rules *rules, const char *name);

int custom_rules_check(struct check *check, struct error *error);
