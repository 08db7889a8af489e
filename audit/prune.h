/*
 * Removes the oldest records, in short steps between which guards get their turn. Each step is one
 * transaction that leaves a sound chain: it adds a record of the cut, with the last removed hash.
 * It first verifies what it is about to remove, so that pruning never wipes out a sign of
 * tampering.
 */
#pragma once

#include "shared/sqlite/store.h"

#define PRUNE_ANY_AGE INT64_MAX

/* A record goes only while both allow it. */
struct prune_rule {
	int64_t max_bytes; /* the database is larger than this */
	int64_t before_us; /* it is older than this, and so are all before it */
};

/* The rule that the settings maxAuditBytes and minAuditDays make at NOW_US. */
struct prune_rule prune_rule_of_settings(int64_t max_bytes, int64_t min_days, int64_t now_us);

/* How things stand, and what a rule would remove. */
struct prune_plan {
	int64_t cut_id;
	int64_t last_id; /* the new cut; an estimate where size decides, as rows differ in that */
	int64_t head_id;
	int64_t bytes;
};

int prune_plan(struct store *store, const struct prune_rule *rule, struct prune_plan *ret_plan,
	       struct error *error);

/* Starts with the first field set, and the others zero. */
struct prune_state {
	struct prune_rule rule;
	int64_t head_id; /* at the first step: what comes later stays, so that pruning ends */
	int64_t removed;
};

/* Returns 1 if there may be more to remove, else 0. */
int prune_step(struct store *store, struct prune_state *state, struct error *error);

struct prune_outcome {
	bool is_dry_run; /* set by the caller: nothing is removed, and the rest is an estimate */
	int64_t rows;
	int64_t bytes_before;
	int64_t bytes_after;
};

/* Takes all the steps, showing its progress, and then gives the space back to the filesystem. */
int audit_prune(struct store *store, const struct prune_rule *rule, struct prune_outcome *outcome,
		struct error *error);
