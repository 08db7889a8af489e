/*
 * From rows to results. A column gives the member of its name, unless it is NULL. A name that ends
 * in "?" gives a boolean, and one that ends in "{}" holds JSON text.
 */
#pragma once

#include "team/transaction.h"

/* Runs a statement. The columns of its first row, if it has one, are added to OBJECT. */
int rows_merge(struct team_transaction *team_transaction, cJSON *object, const struct sql *sql);

/* The same for each of a list that is NULL or ends with it, into the result. */
int rows_merge_all(struct team_transaction *team_transaction, const char *const *names);

/* Appends an object for each row to ARRAY. */
int rows_append(struct team_transaction *team_transaction, cJSON *array, const struct sql *sql);

/*
 * Adds the rows to the result as KEY, with "count" and "pagination", as far as the request's limit
 * and TEAM_MAX_PAGE_BYTES allow. The statement applies the offset itself. Returns the count.
 */
int rows_page(struct team_transaction *team_transaction, const char *key, const struct sql *sql);
