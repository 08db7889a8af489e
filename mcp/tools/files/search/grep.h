/* Finds the matching lines of one file, in bounded memory whatever its size. */
#pragma once

#include "mcp/tools/call.h"
#include "mcp/tools/files/search/pattern.h"
#include "search/reader.h"

struct grep {
	/* The caller's. */
	const struct call *call;
	const struct search_pattern *pattern;
	int context_lines;
	int64_t after_line; /* matches up to this one were given before */
	int max_matches;
	size_t max_bytes; /* the first match is given regardless */

	cJSON *matches; /* NULL for none; the caller's to free */
	int count;
	size_t bytes;
	int64_t last_line; /* of those given */
	int64_t more;	   /* how many were not */
};

/* Fails as reader_next and pattern_match do, or with -ECANCELED. */
int grep_file(struct grep *grep, struct text_reader *reader);
