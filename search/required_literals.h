/*
 * What a text must hold for a pattern to match in it: one literal of each clause, in any letter
 * case. A clause is its literals with a newline between them. With no clause, anything may match.
 */
#pragma once

#include <stdbool.h>

#define LITERALS_MAX_CLAUSES 4
#define LITERALS_CLAUSE_SIZE 2048

struct required_literals {
	unsigned count;
	char clauses[LITERALS_MAX_CLAUSES][LITERALS_CLAUSE_SIZE]; /* the most telling first */
};

/* PATTERN is one that PCRE2 has compiled. What is not understood here requires nothing. */
void required_literals_of_regex(const char *pattern, struct required_literals *ret_literals);
