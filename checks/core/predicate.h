/* The conditions of a query's patterns, as query.h lists them. */
#pragma once

#include "checks/core/node.h"

struct predicates;

int predicates_compile(const TSQuery *query, struct predicates **ret_predicates,
		       struct error *error);
void predicates_free(struct predicates *predicates);

/* 1 if the match meets its pattern's conditions, 0 if not; -E2BIG if a regex gave up. */
int predicates_hold(const struct predicates *predicates, const struct source_file *file,
		    const TSQueryMatch *match);
