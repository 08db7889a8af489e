/* Whether a store is as wardfs would have left it. Both fail with -EBADMSG if it is not. */
#pragma once

#include "shared/sqlite/store.h"

/* People may add tables, indexes and views of their own, but no trigger. */
int store_check_schema(struct store *store, const struct store_format *format, struct error *error);

/* Reads every page, and compares each index with its table. */
int store_check_integrity(struct store *store, struct error *error);
