/*
 * One request being carried out, in one transaction, by the statements in sql/. Each of those
 * follows a line "-- @NAME", and can use:
 *
 *	:project_id, ...	an argument of the request; NULL if it was left out
 *	:body, :me, :holder	the request's body, the agent's name, the handle's mark
 *	$max_unread, ...	a constant
 *	?			the next of the values that come with its name
 *	now(), uuid(), bytes_of(text), is_alive(byte of the presence file), is_in_use(agent's id)
 *
 * A statement whose first column is named "refusal" refuses the request if it gives a row. That
 * holds a code, a message, a remedy and, if the agent lacks the right, a rule for the audit.
 *
 * A failure with a code in the answer is the agent's to read; any other is the store's, in ERROR.
 */
#pragma once

#include "team/internal.h"
#include "team/limits.h"
#include "team/request.h"
#include "team/wakeups.h"

struct team_transaction {
	struct team *team;
	const struct team_request *request;
	const char *me; /* NULL while the agent has no name */
	struct team_answer *answer;
	struct error *error;

	cJSON *result;
	bool is_unfinished; /* the work has done one slice, and wants another transaction */
};

struct team_sql {
	const char *name;
	struct store_value values[3];
};
#define SQL(name, ...) (&(const struct team_sql){ name, { __VA_ARGS__ } })

/* Commits what WORK did, unless it fails; and so on for as long as it is unfinished. */
int transaction_run(struct team_transaction *transaction,
		    int (*work)(struct team_transaction *transaction, void *context),
		    void *context);

const char *transaction_argument(const struct team_transaction *transaction, const char *name);

/* 1 at the first row, or 0. The statement stays the handle's. */
int transaction_query(struct team_transaction *transaction, const struct team_sql *sql,
		      sqlite3_stmt **ret_row);

/* The same, when it only matters whether there is a row. */
int transaction_ask(struct team_transaction *transaction, const struct team_sql *sql);

/* Returns how many rows it changed. */
int transaction_change(struct team_transaction *transaction, const struct team_sql *sql);

/*
 * What was asked for is not there. Returns 1 if the answer is now a wake-up or a time-out, and 0 if
 * the request does not wait.
 */
int transaction_await(struct team_transaction *transaction, enum wakeup_kind kind, const char *key);

/*
 * From rows to results. A column gives the member of its name, unless it is NULL. A name that ends
 * in "?" gives a boolean, and one that ends in "{}" holds JSON text.
 */

/* Runs a statement. The columns of its first row, if it has one, are added to OBJECT. */
int transaction_merge_row(struct team_transaction *transaction, cJSON *object,
			  const struct team_sql *sql);

/* The same for each of a list that is NULL or ends with it, into the result. */
int transaction_merge_all(struct team_transaction *transaction, const char *const *names);

/* Appends an object for each row to ARRAY. */
int transaction_append_rows(struct team_transaction *transaction, cJSON *array,
			    const struct team_sql *sql);

/*
 * Adds the rows to the result as KEY, with "count" and "pagination", as far as the request's limit
 * and TEAM_MAX_PAGE_BYTES allow. The statement applies the offset itself. Returns the count.
 */
int transaction_add_page(struct team_transaction *transaction, const char *key,
			 const struct team_sql *sql);
