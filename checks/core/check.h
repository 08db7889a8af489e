/* One checker's work on one file: what it is given, and how it reports. */
#pragma once

#include <stdatomic.h>

#include "checks/core/finding.h"

#define CHECK_MAX_FINDINGS 100000

struct checks;
struct secrets;
struct view_namespace;

/*
 * What a caller lends to the checkers that run programs. With a host, the path of a check_request
 * is a workspace path with no link in it.
 */
struct check_host {
	int root_fd; /* the workspace, in the view that VIEW_NAMESPACE holds */
	const struct view_namespace *view_namespace;
	const atomic_bool *cancelled; /* may be NULL */
};

struct check {
	const struct checks *checks;
	const struct config *config;
	const struct source_file *file; /* with any tree, for an in-process check */
	const struct secrets *secrets;	/* those in the file */
	struct check_host *host;	/* NULL for an in-process check */
	struct findings findings;
	bool has_syntax_error; /* even if that rule is off */
	int failure;	       /* of reporting; the check then counts as not run */
};

/* What a checker passes to check_report: a rule, where it is broken, and perhaps a fix. */
struct violation {
	const struct check_rule *rule;
	struct span span;
	const char *suggestion;	 /* may be NULL */
	const char *replacement; /* the fix, or NULL */
	struct span replaced;
};

/*
 * Adds a finding, unless its rule is off or a comment silences it, and says whether it did. The
 * texts are copied, escaped and cut to a few hundred bytes.
 */
bool check_report(struct check *check, const struct violation *violation, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* Whether a finding of RULE at SPAN would be added. */
bool check_wants(const struct check *check, const struct check_rule *rule, struct span span);

/* Whether the file may have a noqa comment. If not, check_wants needs no tree. */
bool noqa_is_possible(const struct source_file *file);

/* Reports each place where the parser failed, as a syntax-error. */
void syntax_check(struct check *check);

/* Only the first line of SPAN is marked. */
void syntax_report(struct check *check, struct span span, const char *message);
