/* What an MCP server asks of its guard's index, and what it is told. */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "search/required_literals.h"
#include "shared/json/json.h"

#define QUERY_MAX_ENTRIES 1000000 /* files and folders that a guard keeps; and ignore rules */
#define QUERY_MAX_CANDIDATES 2048 /* in one answer */

enum query_flags {
	QUERY_NAMES = 1 << 0,
	QUERY_CONTENT = 1 << 1,
	QUERY_WHOLE_PATH = 1 << 2, /* a name's literals may be anywhere in its path */
	QUERY_IGNORED = 1 << 3,	   /* ignored files too */
	QUERY_NO_INDEX = 1 << 4,
	QUERY_BUILD = 1 << 5, /* asks for statistics instead of candidates */
	QUERY_CLEAR = 1 << 6,
	QUERY_RESUMED = 1 << 7, /* not the first of its call, so later changes may be left out */
};

struct index_query {
	enum query_flags flags;
	char path[PATH_MAX];  /* a folder or a file, with no link on the way */
	char after[PATH_MAX]; /* only the files that come after this one; "" for all */
	int max_candidates;

	struct required_literals name_literals;
	struct required_literals content_literals;
	char suffixes[LITERALS_CLAUSE_SIZE]; /* one a line; "" for any */
	int64_t min_size;
	int64_t max_size;
	int64_t modified_after_ms;
};

/* While PENDING is above 0 nothing else is known, and the same query is to be asked again. */
struct query_answer {
	int64_t indexed; /* files that were read for this answer */
	int64_t pending;
	int64_t trouble; /* the negative errno for which the index could not be kept, or 0 */

	cJSON *candidates; /* in order; see query_add_candidate */
	int64_t has_more;

	int64_t files;
	int64_t bytes;
	int64_t index_bytes;
};

/* A query for every file in the workspace. */
void query_init(struct index_query *query, enum query_flags flags);

/* Neither covers the query's path, which travels as any request's does. */
int query_to_json(const struct index_query *query, cJSON *object);
int query_from_json(const cJSON *object, struct index_query *ret_query);

/* Both move the candidates. */
int query_answer_to_json(struct query_answer *answer, cJSON *object);
void query_answer_from_json(cJSON *object, struct query_answer *ret_answer);

/* HOW is QUERY_NAMES, QUERY_CONTENT or both. Returns at least how many bytes it takes as JSON. */
int query_add_candidate(struct query_answer *answer, const char *path, enum query_flags how);
enum query_flags query_read_candidate(const cJSON *candidate, char ret_path[static PATH_MAX]);

void query_answer_release(struct query_answer *answer);
#define auto_query_answer scoped(query_answer_release)
