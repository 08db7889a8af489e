/*
 * Tells an MCP server which files a search must read. It has no thread of its own: each query first
 * brings up to date the part of the inventory and of the index that it covers.
 *
 * A file is left out only if the view may not read it, or if the index has its keys as of its
 * present stamp and one is lacking. Whatever else goes wrong with the index costs only time.
 *
 * Queries take turns. None holds the guard's lock for longer than one verdict.
 */
#pragma once

#include "fuse/core/guard.h"
#include "search/query.h"

/* Touches nothing until the first query. NULL without memory. */
struct indexer *indexer_new(struct guard *guard);
void indexer_free(struct indexer *indexer);

/*
 * The guard must be unlocked. Candidates are given from ORIGIN, a folder at or above the query's
 * path. -E2BIG means more than QUERY_MAX_ENTRIES.
 */
int indexer_answer(struct indexer *indexer, const struct index_query *query, const char *origin,
		   struct query_answer *ret_answer);
