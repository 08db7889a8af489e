/* The difference between two contents, by libgit2. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "shared/base/error.h"

struct version {
	unsigned mode; /* as git has it; 0 where there is no file */
	char *bytes;
	size_t size;
};

struct hunks {
	char *text; /* the hunks, or a binary patch; empty for equal contents */
	size_t size;
	char ids[2 * 40 + 3]; /* "OLD..NEW" */
	bool is_binary;
	size_t added_lines;
	size_t deleted_lines;
};

enum hunks_style {
	HUNKS_AS_GIT,
	HUNKS_AS_JSDIFF, /* never binary, with four lines of context */
};

/* The caller frees the text. */
int hunks_make(const struct version *old, const struct version *new, enum hunks_style style,
	       struct hunks *ret_hunks, struct error *error);
