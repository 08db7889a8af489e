/* A workspace's audit.db, and the records in it. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "shared/base/macros.h"
#include "shared/sqlite/store.h"

extern const struct store_format audit_database_format;

int audit_database_path(const char *state_folder, char ret_path[static PATH_MAX],
			struct error *error);

/* Creates the database if it is missing. */
int audit_database_open(const char *state_folder, struct store **ret_store, struct error *error);

/*
 * A row of the records table, and its one encoding, which both the spool and the hash chain use.
 * For each column that is not NULL, in order: its number in a byte, then either 'i' and 8 bytes, or
 * 't', a length in 4 bytes, the text and a NUL. Numbers are little-endian.
 */

/* The table's columns, in its order. The numbers are stored, so a new one goes at the end. */
enum record_column {
	RECORD_HASH, /* never encoded */
	RECORD_ID,
	RECORD_KIND,
	RECORD_TIME_US,
	RECORD_RUN,
	RECORD_AGENT,
	RECORD_PID,
	RECORD_PROGRAM,
	RECORD_CALL,
	RECORD_OP,
	RECORD_PATH,
	RECORD_PATH2,
	RECORD_RESULT,
	RECORD_ERRNO,
	RECORD_RULE,
	RECORD_BYTES,
	RECORD_TOOL,
	RECORD_NUMBER,
	RECORD_CODE,
	RECORD_COMMAND,
	RECORD_WORKSPACE,
	RECORD_COLUMNS,
};

/* Encoded sizes: an event whose six strings are all of the longest, raw and then escaped. */
#define RECORD_MAX_RAW_BYTES (6 * (size_t)PATH_MAX + KIB)
#define RECORD_MAX_ESCAPED_BYTES (4 * RECORD_MAX_RAW_BYTES)

struct record {
	struct store_value columns[RECORD_COLUMNS];
};

/* Returns the length, or -E2BIG. */
ssize_t record_encode(const struct record *record, char *buffer, size_t size);

/* The record's text points into BYTES. Fails with -EBADMSG. */
int record_decode(const char *bytes, size_t length, struct record *ret_record);

/* Borrows a whole row of the table. False if a value is of a type that wardfs never stores. */
bool record_from_row(sqlite3_stmt *row, struct record *ret_record);

/* Turns the text of a decoded record into its escaped form, which BUFFER then holds. */
void record_escape(struct record *record, char buffer[static RECORD_MAX_ESCAPED_BYTES]);
