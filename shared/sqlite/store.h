/*
 * A SQLite database in WAL mode, shared between processes and used by one thread at a time.
 * Failures include -EBUSY (locked for too long), -EBADMSG (damaged, or another program's) and
 * -EPROTO (of a newer format). A database that is refused is not written to.
 */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

#include "shared/base/embedded.h"
#include "shared/base/error.h"
#include "shared/base/scope.h"
#include "shared/json/json.h"
#include "shared/sqlite/value.h"

#define STORE_DEFAULT_WAIT_MS 5000

struct store_format {
	int32_t application_id;
	const struct embedded_file *migrations; /* their number is the format's version */
	bool shrinks; /* a commit that deletes rows gives their space back to the disk */
};

struct store;

/* Creates or migrates the database as needed. One that is up to date is only read. */
int store_open(const char *path, const struct store_format *format, struct store **ret_store,
	       struct error *error);

void store_close(struct store *store);
DEFINE_SCOPED(struct store, store_close)
#define auto_store scoped(store_close_scoped)

/* How long a call waits for another connection's lock. */
void store_set_wait(struct store *store, int wait_ms);

/* Waits for the default time, in far shorter naps than SQLite's, which grow to 100 ms. */
void store_wait_keenly(struct store *store);

/* Between two transactions: long enough for one who waits keenly to take the lock. */
void store_give_way(void);

/* Runs WORK under the write lock, and commits unless it fails. Returns what WORK did. */
typedef int store_work(struct store *store, void *context, struct error *error);
int store_transact(struct store *store, store_work *work, void *context, struct error *error);

/* Runs WORK, which only reads, on one snapshot. Writers are not held up. */
int store_read(struct store *store, store_work *work, void *context, struct error *error);

/* The database's size, once its write-ahead log is emptied. */
int store_size(struct store *store, int64_t *ret_bytes, struct error *error);

/* Whether that log has outgrown its usual size, as it does while a reader keeps a snapshot. */
bool store_has_long_log(struct store *store);

/* Moves that log into the database. -EBUSY if a reader still needs it. */
int store_empty_log(struct store *store, struct error *error);

DEFINE_SCOPED(sqlite3_stmt, sqlite3_finalize)
#define auto_statement scoped(sqlite3_finalize_scoped)

int store_prepare(struct store *store, const char *sql, sqlite3_stmt **ret_statement,
		  struct error *error);

/* AT counts from 1. Returns SQLite's own status. */
int store_bind(sqlite3_stmt *statement, int at, const struct store_value *value);

/* Runs STATEMENT anew. Returns 1 at its first row, or 0 if it has none. */
int store_start(sqlite3_stmt *statement, struct store_values values, struct error *error);

/* Returns 1 at the next row, or 0 after the last. */
int store_step(sqlite3_stmt *statement, struct error *error);

/* store_prepare, then store_start. */
int store_query(struct store *store, const char *sql, struct store_values values,
		sqlite3_stmt **ret_statement, struct error *error);

/* The first column of the first row, or 0 if that is NULL or there is none. */
int store_query_integer(struct store *store, const char *sql, struct store_values values,
			int64_t *ret_integer, struct error *error);

/* Runs one statement that gives no rows. */
int store_run(struct store *store, const char *sql, struct store_values values,
	      struct error *error);

/* These last until the statement moves on. A real number comes as text, and NULL text as "". */
struct store_value store_column(sqlite3_stmt *row, int column);
const char *store_column_text(sqlite3_stmt *row, int column);

/* Gives this connection's statements a function; sqlite3_user_data gives it DATA. */
typedef void store_function(sqlite3_context *context, int count, sqlite3_value **arguments);
int store_define_function(struct store *store, const char *name, int argument_count,
			  store_function *function, void *data, struct error *error);

/* Words the failure of a store whose content makes no sense, and returns -EBADMSG. */
int store_fail_damaged(struct store *store, const char *problem, struct error *error);

/* Whether a store is as wardfs would have left it. Both fail with -EBADMSG if it is not. */

/* People may add tables, indexes and views of their own, but no trigger. */
int store_check_schema(struct store *store, const struct store_format *format, struct error *error);

/* Reads every page, and compares each index with its table. */
int store_check_integrity(struct store *store, struct error *error);

/* An object with a member for each column, or NULL when out of memory. */
cJSON *store_row_to_json(sqlite3_stmt *row);
