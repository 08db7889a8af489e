/* Finds an edit's old text in flat content. Each search takes time in proportion to the content. */
#pragma once

#include "mcp/files/editing/slice.h"

#define MATCHES_LISTED 10

struct matches {
	size_t count;			  /* stops at one more than are listed */
	size_t lines[MATCHES_LISTED + 1]; /* where each starts; the first line is 0 */
	struct slice first;
};

/* Matches may overlap. */
void match_exactly(struct slice content, struct slice old, struct matches *ret_matches);

/* Compares whole lines, without the white space at their ends. A match stops before its last LF. */
int match_loosely(struct slice content, struct slice old, struct matches *ret_matches);

/* Whether anything resembles OLD; if so, RET_LINE is where the closest run of lines starts. */
bool match_nearest(struct slice content, struct slice old, size_t *ret_line);
