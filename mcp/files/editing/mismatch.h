/* Why an edit cannot be placed. Each function fails the call, and quotes the lines in question. */
#pragma once

#include "mcp/call.h"
#include "mcp/files/editing/document.h"
#include "mcp/files/editing/match.h"

struct mismatch {
	struct call *call;
	const struct document *document;
	const char *edit; /* as in "edit 2 of 3" */
	struct slice old;
};

int mismatch_ambiguous(const struct mismatch *mismatch, const struct matches *matches);
int mismatch_missing(const struct mismatch *mismatch);

/* For a loose match at LINE whose indentation does not tell that of the new text. */
int mismatch_indentation(const struct mismatch *mismatch, size_t line);
