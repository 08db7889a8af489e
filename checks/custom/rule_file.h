/*
 * A rule of the user's: a tree-sitter query, under comments that say what it is.
 *
 *	; languages: python
 *	; message: Use the logger.
 *	(call function: (identifier) @name (#eq? @name "print")) @finding
 */
#pragma once

#include "checks/core/query.h"
#include "checks/core/rule.h"

#define RULE_FILE_MAX_BYTES (16 * KIB)

/* The query's first pattern is ours. It matches every node, so that a run can watch the clock. */
#define RULE_FILE_PULSE 0

struct rule_file {
	struct check_rule rule; /* its description is the message */
	const char *suggestion; /* may be NULL */
	unsigned languages;	/* LANGUAGE_BITs */
	struct query query;
	char name[65];
	char *header; /* what the texts above point into */
	char *query_text;
};

/* PATH is absolute or in WORKSPACE, and must outlive the rule. Release it even after a failure. */
int rule_file_load(const char *workspace, const char *path, struct rule_file *ret_file,
		   struct error *error);
void rule_file_release(struct rule_file *file);
