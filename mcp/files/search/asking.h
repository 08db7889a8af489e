/* What both search tools ask of the guard. Each function fails the call. */
#pragma once

#include "mcp/call.h"
#include "search/query.h"

/* Sets the query's path from the call's argument. Returns 1 if that is a file, 0 for a folder. */
int search_locate(struct call *call, struct query *query);

/*
 * Asks until the index is up to date, and reports progress, of which *DONE is the count so far.
 * The query is left as one that is resumed.
 */
int search_ask(struct call *call, struct query *query, int64_t *done,
	       struct query_answer *ret_answer);

/* Why the index could not be kept, for a query_answer's trouble. */
const char *search_trouble(int64_t trouble);
