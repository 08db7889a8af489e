#include "shared/sqlite/store.h"

#include <sys/stat.h>

#include "shared/base/clock.h"
#include "shared/text/text.h"

#define WAL_RETRY_MS 2
#define SHORT_NAPS 20
#define SHORT_NAP_US 100
#define LONG_NAP_US 1000
#define LONG_LOG_BYTES ((off_t)(16 * MIB)) /* as journal_size_limit, below */

/* A crash of the process loses no commit; only a power failure can lose the latest. */
static const char settings[] = "PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 16777216";

struct store {
	sqlite3 *db;
	const struct store_format *format;
	int version; /* the format's */
};

/* Else closing would move the write-ahead log into the database. */
static void set_read_only_close(sqlite3 *db, bool is_on)
{
	sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, is_on, NULL);
}

static int fail_damaged(sqlite3 *db, const char *problem, struct error *error)
{
	set_read_only_close(db, true);
	return error_set(error, -EBADMSG,
			 "%s is damaged (%s); move it and its -wal file away to start a new one",
			 sqlite3_db_filename(db, "main"), problem);
}

int store_fail_damaged(struct store *store, const char *problem, struct error *error)
{
	return fail_damaged(store->db, problem, error);
}

/* SQLite calls it an I/O error when it is the log's index that finds no room. */
static int classify(sqlite3 *db)
{
	const int code = sqlite3_errcode(db);
	const int cause = sqlite3_system_errno(db);
	const bool is_of_system = code == SQLITE_IOERR || code == SQLITE_CANTOPEN;

	return is_of_system && (cause == ENOSPC || cause == EDQUOT) ? SQLITE_FULL : code;
}

static int fail(sqlite3 *db, struct error *error)
{
	const char *path = sqlite3_db_filename(db, "main");

	switch (classify(db)) {
	case SQLITE_BUSY:
		return error_set(error, -EBUSY,
				 "%s is locked; end the transaction of the program that holds it",
				 path);
	case SQLITE_CORRUPT:
	case SQLITE_NOTADB:
		return fail_damaged(db, sqlite3_errmsg(db), error);
	case SQLITE_FULL:
		return error_set(error, -ENOSPC, "cannot write %s: the disk is full; make room",
				 path);
	default:
		return error_set(error, -EIO, "cannot use %s: %s", path, sqlite3_errmsg(db));
	}
}

static int run_script(struct store *store, const char *sql, struct error *error)
{
	return sqlite3_exec(store->db, sql, NULL, NULL, NULL) ? fail(store->db, error) : 0;
}

int store_prepare(struct store *store, const char *sql, sqlite3_stmt **ret_statement,
		  struct error *error)
{
	if (sqlite3_prepare_v2(store->db, sql, -1, ret_statement, NULL))
		return fail(store->db, error);
	return 0;
}

int store_bind(sqlite3_stmt *statement, int at, const struct store_value *value)
{
	switch (value->type) {
	case STORE_INTEGER:
		return sqlite3_bind_int64(statement, at, value->integer);
	case STORE_TEXT:
		return sqlite3_bind_text(statement, at, value->bytes, (int)value->size,
					 SQLITE_STATIC);
	case STORE_BLOB:
		return sqlite3_bind_blob(statement, at, value->bytes, (int)value->size,
					 SQLITE_STATIC);
	default:
		return sqlite3_bind_null(statement, at);
	}
}

int store_start(sqlite3_stmt *statement, struct store_values values, struct error *error)
{
	sqlite3_reset(statement);
	for (size_t i = 0; i < values.count; i++)
		if (store_bind(statement, (int)i + 1, &values.items[i]))
			return fail(sqlite3_db_handle(statement), error);
	return store_step(statement, error);
}

int store_step(sqlite3_stmt *statement, struct error *error)
{
	const int status = sqlite3_step(statement);

	if (status != SQLITE_ROW && status != SQLITE_DONE)
		return fail(sqlite3_db_handle(statement), error);
	return status == SQLITE_ROW;
}

int store_query(struct store *store, const char *sql, struct store_values values,
		sqlite3_stmt **ret_statement, struct error *error)
{
	const int r = store_prepare(store, sql, ret_statement, error);

	return r < 0 ? r : store_start(*ret_statement, values, error);
}

int store_query_integer(struct store *store, const char *sql, struct store_values values,
			int64_t *ret_integer, struct error *error)
{
	auto_statement sqlite3_stmt *statement = NULL;
	const int r = store_query(store, sql, values, &statement, error);

	*ret_integer = r > 0 ? sqlite3_column_int64(statement, 0) : 0;
	return MIN(r, 0);
}

int store_run(struct store *store, const char *sql, struct store_values values, struct error *error)
{
	auto_statement sqlite3_stmt *statement = NULL;

	return store_query(store, sql, values, &statement, error);
}

const char *store_column_text(sqlite3_stmt *row, int column)
{
	return (const char *)sqlite3_column_text(row, column) ?: "";
}

struct store_value store_column(sqlite3_stmt *row, int column)
{
	const int type = sqlite3_column_type(row, column);

	if (type == SQLITE_NULL)
		return store_null();
	if (type == SQLITE_INTEGER)
		return store_integer(sqlite3_column_int64(row, column));

	const char *bytes = store_column_text(row, column);

	return (struct store_value){
		.type = type == SQLITE_BLOB ? STORE_BLOB : STORE_TEXT,
		.size = (uint32_t)sqlite3_column_bytes(row, column),
		.bytes = bytes,
	};
}

int store_define_function(struct store *store, const char *name, int argument_count,
			  store_function *function, void *data, struct error *error)
{
	if (sqlite3_create_function(store->db, name, argument_count, SQLITE_UTF8, data, function,
				    NULL, NULL))
		return fail(store->db, error);
	return 0;
}

/* Returns the version of the database, 0 when it is empty, or refuses it. */
static int read_version(struct store *store, struct error *error)
{
	auto_statement sqlite3_stmt *row = NULL;
	const int r =
		store_query(store,
			    "SELECT user_version, application_id, schema_version FROM "
			    "pragma_user_version, pragma_application_id, pragma_schema_version",
			    STORE_NO_VALUES, &row, error);
	if (r < 0)
		return r;

	const int version = sqlite3_column_int(row, 0);
	const bool is_ours = sqlite3_column_int(row, 1) == store->format->application_id;
	const bool is_empty = sqlite3_column_int(row, 2) == 0;

	if (is_empty && version == 0)
		return 0;
	if (!is_ours || version < 1)
		return fail_damaged(store->db, "wardfs did not make it", error);
	if (version > store->version)
		return error_set(
			error, -EPROTO,
			"%s has format %d, and this wardfs knows only up to %d; upgrade wardfs",
			sqlite3_db_filename(store->db, "main"), version, store->version);
	return version;
}

/* Since it was opened, a person may have removed the file, or a newer wardfs migrated it. */
static int check_still_ours(struct store *store, struct error *error)
{
	int has_moved = 0;
	int64_t version;

	sqlite3_file_control(store->db, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
	if (has_moved)
		return error_set(error, -ESTALE,
				 "%s was moved or removed while in use; start again",
				 sqlite3_db_filename(store->db, "main"));

	/* The plain pragma takes a fraction of the time of the full check. */
	const int r =
		store_query_integer(store, "PRAGMA user_version", STORE_NO_VALUES, &version, error);
	return r < 0 || version == store->version ? r : read_version(store, error);
}

int store_transact(struct store *store, store_work *work, void *context, struct error *error)
{
	int r = run_script(store, "BEGIN IMMEDIATE", error);
	if (r < 0)
		return r;

	r = check_still_ours(store, error);
	if (r >= 0)
		r = work(store, context, error);
	if (r >= 0) {
		const int committed = run_script(store, "COMMIT", error);
		if (committed < 0)
			r = committed;
	}
	if (!sqlite3_get_autocommit(store->db))
		sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
	return r;
}

int store_read(struct store *store, store_work *work, void *context, struct error *error)
{
	int r = run_script(store, "BEGIN", error);
	if (r == 0)
		r = check_still_ours(store, error);

	if (r >= 0)
		r = work(store, context, error);
	sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
	return r;
}

int store_size(struct store *store, int64_t *ret_bytes, struct error *error)
{
	return store_query_integer(
		store, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
		STORE_NO_VALUES, ret_bytes, error);
}

bool store_has_long_log(struct store *store)
{
	const char *path = sqlite3_filename_wal(sqlite3_db_filename(store->db, "main"));
	struct stat status;

	return stat(path, &status) == 0 && status.st_size > LONG_LOG_BYTES;
}

int store_empty_log(struct store *store, struct error *error)
{
	if (sqlite3_wal_checkpoint_v2(store->db, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL))
		return fail(store->db, error);
	return 0;
}

static int migrate(struct store *store, UNUSED void *context, struct error *error)
{
	char stamp[96];

	/* Read again under the lock: another process may have been first. */
	int version = read_version(store, error);
	if (version < 0)
		return version;

	for (; version < store->version; version++) {
		const int r = run_script(store, store->format->migrations[version].bytes, error);
		if (r < 0)
			return r;
	}
	snprintf(stamp, sizeof(stamp), "PRAGMA application_id = %d; PRAGMA user_version = %d",
		 store->format->application_id, version);
	return run_script(store, stamp, error);
}

/* This pragma upgrades a read lock, and for that SQLite fails at once where it would else wait. */
static int enter_wal_mode(struct store *store, bool is_new, struct error *error)
{
	/* Vacuuming can only be turned on before the first page is written. */
	const char *sql = is_new && store->format->shrinks
				  ? "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL"
				  : "PRAGMA journal_mode = WAL";
	const int64_t deadline_ns = clock_monotonic_ns() + STORE_DEFAULT_WAIT_MS * NS_PER_MS;

	for (;;) {
		const int r = run_script(store, sql, error);

		if (r != -EBUSY || clock_monotonic_ns() >= deadline_ns)
			return r;
		sqlite3_sleep(WAL_RETRY_MS);
	}
}

static int set_up(struct store *store, struct error *error)
{
	set_read_only_close(store->db, true);
	const int version = read_version(store, error);
	if (version < 0)
		return version;
	set_read_only_close(store->db, false);

	int r = run_script(store, settings, error);
	if (r == 0)
		r = enter_wal_mode(store, version == 0, error);
	if (r < 0 || version == store->version)
		return r;
	return store_transact(store, migrate, NULL, error);
}

int store_open(const char *path, const struct store_format *format, struct store **ret_store,
	       struct error *error)
{
	const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
	auto_store struct store *store = calloc(1, sizeof(*store));

	if (!store)
		return error_wrap(error, -ENOMEM, "cannot open %s", path);
	if (sqlite3_open_v2(path, &store->db, flags, NULL)) {
		const int code = -sqlite3_system_errno(store->db);

		return error_wrap(error, code < 0 ? code : -EIO, "cannot open %s", path);
	}

	store->format = format;
	while (format->migrations[store->version].name)
		store->version++;
	store_set_wait(store, STORE_DEFAULT_WAIT_MS);

	const int r = set_up(store, error);
	if (r < 0)
		return r;

	*ret_store = take_ptr(&store);
	return 0;
}

void store_set_wait(struct store *store, int wait_ms)
{
	sqlite3_busy_timeout(store->db, wait_ms);
}

static int nap(UNUSED void *context, int naps)
{
	const bool is_early = naps < SHORT_NAPS;

	usleep(is_early ? SHORT_NAP_US : LONG_NAP_US);
	return (naps - SHORT_NAPS) * LONG_NAP_US < STORE_DEFAULT_WAIT_MS * 1000;
}

void store_wait_keenly(struct store *store)
{
	sqlite3_busy_handler(store->db, nap, NULL);
}

void store_give_way(void)
{
	usleep(3 * LONG_NAP_US);
}

void store_close(struct store *store)
{
	sqlite3_close(store->db);
	free(store);
}

#define PROBLEM_SIZE 256

/* Fails if SQL gives a row, whose one column then words the problem. */
static int expect_no_row(struct store *store, const char *sql, struct store_values values,
			 struct error *error)
{
	auto_statement sqlite3_stmt *row = NULL;
	char problem[PROBLEM_SIZE];

	const int r = store_query(store, sql, values, &row, error);
	if (r <= 0)
		return r;

	text_copy(problem, sizeof(problem), store_column_text(row, 0));
	return store_fail_damaged(store, problem, error);
}

static int check_definition(struct store *store, sqlite3_stmt *wanted, struct error *error)
{
	return expect_no_row(store,
			     "SELECT 'the definition of ' || ?1 || ' was changed' WHERE NOT EXISTS "
			     "(SELECT 1 FROM sqlite_schema WHERE name = ?1 AND sql = ?2)",
			     STORE_VALUES(store_text(store_column_text(wanted, 0)),
					  store_text(store_column_text(wanted, 1))),
			     error);
}

int store_check_schema(struct store *store, const struct store_format *format, struct error *error)
{
	auto_store struct store *model = NULL;
	auto_statement sqlite3_stmt *wanted = NULL;

	int r = store_open(":memory:", format, &model, error);
	if (r == 0)
		r = store_query(model, "SELECT name, sql FROM sqlite_schema WHERE sql NOT NULL",
				STORE_NO_VALUES, &wanted, error);
	while (r > 0) {
		r = check_definition(store, wanted, error);
		if (r == 0)
			r = store_step(wanted, error);
	}
	if (r < 0)
		return r;

	return expect_no_row(store,
			     "SELECT 'the trigger ' || name || ' was added' FROM sqlite_schema "
			     "WHERE type = 'trigger'",
			     STORE_NO_VALUES, error);
}

int store_check_integrity(struct store *store, struct error *error)
{
	return expect_no_row(store,
			     "SELECT replace(integrity_check, char(10), ' ') "
			     "FROM pragma_integrity_check(1) WHERE integrity_check <> 'ok'",
			     STORE_NO_VALUES, error);
}

static bool add_column(cJSON *object, sqlite3_stmt *row, int column)
{
	const char *name = sqlite3_column_name(row, column);

	switch (sqlite3_column_type(row, column)) {
	case SQLITE_NULL:
		return cJSON_AddNullToObject(object, name);
	case SQLITE_INTEGER:
	case SQLITE_FLOAT:
		return cJSON_AddNumberToObject(object, name, sqlite3_column_double(row, column));
	default:
		return cJSON_AddStringToObject(object, name, store_column_text(row, column));
	}
}

cJSON *store_row_to_json(sqlite3_stmt *row)
{
	auto_json cJSON *object = cJSON_CreateObject();

	for (int column = 0; column < sqlite3_column_count(row); column++)
		if (!add_column(object, row, column))
			return NULL;
	return take_ptr(&object);
}
