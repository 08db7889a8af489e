/*
 * A tree-sitter query, compiled for a language when it is first run on it.
 *
 * The runtime leaves predicates to its caller. These are known, each also with not- before it:
 * (#eq? @a "text"), (#eq? @a @b), (#any-of? @a "one" "two") and (#match? @a "PCRE2 pattern").
 */
#pragma once

#include "checks/core/node.h"

struct compiled_query;

struct query {
	const char *name; /* for errors */
	const char *text;
	pthread_mutex_t lock;
	struct compiled_query *compiled[LANGUAGE_COUNT]; /* guarded by lock */
};

#define QUERY(query_name, query_text)                                                         \
	{                                                                                     \
		.name = (query_name), .text = (query_text), .lock = PTHREAD_MUTEX_INITIALIZER \
	}

struct query_match {
	const struct source_file *file;
	const struct compiled_query *query;
	TSQueryMatch found;
};

/* Only for finding mistakes early. The error gives their line and column. */
int query_compile(struct query *query, enum language language, struct error *error);

/* Of a query that is compiled for LANGUAGE. */
bool query_has_captures(const struct query *query, enum language language);

/* Calls VISIT for each match in a parsed file, until it fails; it fills the error if so. */
int query_run(struct query *query, const struct source_file *file,
	      int (*visit)(const struct query_match *match, void *context), void *context,
	      struct error *error);

/* The first node captured as @NAME, or a null node. */
TSNode query_capture(const struct query_match *match, const char *name);

/* Frees what was compiled. */
void query_clear(struct query *query);
