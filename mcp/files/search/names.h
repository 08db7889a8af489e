/*
 * A query as it applies to names. It matches as it does in a line; and if it is no regex and has
 * one of *?[{, also as a glob. With a slash in it, it is matched against the path instead.
 */
#pragma once

#include "mcp/files/search/pattern.h"
#include "mcp/walk/globs.h"

/* Starts zeroed. */
struct names {
	const struct pattern *pattern;
	struct globs globs;
	bool exact_case;
	bool whole_path;
};

/* PATTERN is TEXT's own. On -EINVAL it was no valid glob, and still works as plain text. */
int names_compile(struct names *names, const struct pattern *pattern, const char *text,
		  enum pattern_flags flags, struct required_literals *ret_literals,
		  struct error *error);

/* 1, 0 or -ETIME. A glob is matched against RELATIVE, the part of PATH that is searched. */
int names_match(const struct names *names, const char *path, const char *relative);

void names_release(struct names *names);
