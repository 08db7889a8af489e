/*
 * What a report says about a run, as JSON of a bounded size. Text is in its escaped form. A list is
 * an object with its first "rows", and the number of "more" that are left out.
 */
#pragma once

#include <stdint.h>

#include "policy/rules.h"
#include "shared/json/json.h"
#include "shared/sqlite/store.h"

/* Adds "run", and a list per file in queries/. RUN may be AUDIT_RUN_LAST; -ENOENT if unknown. */
int facts_add_audit(cJSON *report, struct store *store, int64_t run, struct error *error);

/* Adds "diffs", whose "caveat" says why if the journal cannot give them. RULES tell secrets. */
int facts_add_diffs(cJSON *report, const struct rules *rules, const char *state_folder,
		    uint64_t run, struct error *error);
