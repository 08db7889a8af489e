/* A query compiled for PCRE2, as one thread uses it. Subjects need not be valid UTF-8. */
#pragma once

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "search/required_literals.h"
#include "shared/base/error.h"
#include "shared/base/scope.h"

#define PATTERN_MAX_BYTES 4096

enum pattern_flags {
	PATTERN_REGEX = 1 << 0,
	PATTERN_EXACT_CASE = 1 << 1,
};

/* Starts zeroed. */
struct search_pattern {
	struct required_literals required_literals;
	pcre2_code *code;
	pcre2_code *finder; /* finds the best of the required literals; NULL without one */
	pcre2_match_data *match;
	pcre2_match_context *context;
	pcre2_jit_stack *stack;
};

int pattern_compile(struct search_pattern *pattern, const char *text, enum pattern_flags flags,
		    struct error *error);

/* Skips text in which nothing can match. Returns a place in the first line that may, or END. */
const char *pattern_skip(const struct search_pattern *pattern, const char *text, const char *end);

/* 1 with the match's start, 0, or -ETIME if it is too much work to tell. */
int pattern_match(const struct search_pattern *pattern, const char *line, size_t length,
		  size_t *ret_offset);

void pattern_release(struct search_pattern *pattern);
