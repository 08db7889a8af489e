/* The files of the index that may meet a pattern's needs, as of one moment. */
#pragma once

#include "search/database.h"
#include "search/required_literals.h"

/* Zeroed, it knows no file. */
struct selection {
	struct selected {
		int64_t segment;
		struct slots slots;
	} * segments; /* in order of id */
	size_t count;
};

enum prospect {
	PROSPECT_UNKNOWN, /* the index has no such place */
	PROSPECT_NONE,
	PROSPECT_POSSIBLE,
};

int selection_make(struct store *store, const struct required_literals *required_literals,
		   struct selection *ret_selection, struct error *error);

enum prospect selection_prospect(const struct selection *selection, index_place place);

void selection_release(struct selection *selection);
#define auto_selection scoped(selection_release)
