/*
 * What a text must hold for a pattern to match in it: one literal of each clause, in any letter
 * case. A clause is its literals with a newline between them. With no clause, anything may match.
 */
#pragma once

#include <stdbool.h>

#define NEEDS_MAX_CLAUSES 4
#define NEEDS_CLAUSE_SIZE 2048

struct needs {
	unsigned count;
	char clauses[NEEDS_MAX_CLAUSES][NEEDS_CLAUSE_SIZE]; /* the most telling first */
};

/* PATTERN is one that PCRE2 has compiled. What is not understood here needs nothing. */
void needs_of_regex(const char *pattern, struct needs *ret_needs);
