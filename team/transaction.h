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

struct sql {
	const char *name;
	struct store_value values[3];
};
#define SQL(name, ...) (&(const struct sql){ name, { __VA_ARGS__ } })

/* Commits what WORK did, unless it fails; and so on for as long as it is unfinished. */
int team_transaction_transact(struct team_transaction *team_transaction,
			      int (*work)(struct team_transaction *team_transaction, void *context),
			      void *context);

const char *team_transaction_string(const struct team_transaction *team_transaction,
				    const char *name);

/* 1 at the first row, or 0. The statement stays the handle's. */
int team_transaction_query(struct team_transaction *team_transaction, const struct sql *sql,
			   sqlite3_stmt **ret_row);

/* The same, for those who only ask whether there is a row. */
int team_transaction_ask(struct team_transaction *team_transaction, const struct sql *sql);

/* Returns how many rows it changed. */
int team_transaction_change(struct team_transaction *team_transaction, const struct sql *sql);

/*
 * What was asked for is not there. Returns 1 if the answer is now a bell or a time-out, and 0 if
 * the request does not wait.
 */
int team_transaction_await(struct team_transaction *team_transaction, enum wakeup_kind kind,
			   const char *key);
