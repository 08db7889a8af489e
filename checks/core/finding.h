/* Findings: what the checkers report, each with its rule, its place and perhaps a fix. */
#pragma once

#include "checks/core/rule.h"
#include "checks/core/source.h"
#include "shared/json/json.h"

struct finding {
	char *rule;
	enum severity severity;
	bool is_from_program;
	struct position start;
	struct position end;
	char *message;	      /* valid UTF-8 on one line, as is the next */
	char *suggestion;     /* may be NULL */
	struct span replaced; /* by the fix, in the text as source.h has it */
	char *replacement;    /* NULL if there is no fix */
};

struct findings {
	struct finding *items;
	size_t count;
};

struct statistics {
	size_t total;
	size_t of_severity[SEVERITY_COUNT];
	size_t fixable;
	size_t unique_rules;
};

/* Both add copies. */
int findings_add(struct findings *findings, const struct finding *finding);
int findings_extend(struct findings *findings, const struct findings *more);

/* By severity, then place, then rule. */
void findings_sort(struct findings *findings);

/* Keeps the first LIMIT of each severity. */
void findings_cut(struct findings *findings, size_t limit);

/* Adds all but the file to OBJECT, which may be NULL. False when out of memory. */
bool finding_add_to_json(cJSON *object, const struct finding *finding, bool with_suggestion);

struct statistics findings_count(const struct findings *findings);

void findings_clear(struct findings *findings);
#define auto_findings scoped(findings_clear)

/*
 * Applies the fixes of FINDINGS, and returns how many; of fixes that overlap, only the first. All
 * other bytes stay as they were saved: BOM, encoding and each line's end.
 */
int fix_apply(const struct source_file *file, const struct findings *findings,
	      struct bytes *ret_saved, struct error *error);
