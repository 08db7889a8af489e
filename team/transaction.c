/* Runs the team's statements for one request: binds their parameters, and turns rows into JSON. */
#include "team/transaction.h"

#include "shared/text/text.h"
#include "team/request.h"

static const struct constant {
	const char *name;
	int value;
} constants[] = {
	{ "$max_projects", TEAM_MAX_PROJECTS },	    { "$max_members", TEAM_MAX_MEMBERS },
	{ "$max_channels", TEAM_MAX_CHANNELS },	    { "$max_resources", TEAM_MAX_RESOURCES },
	{ "$max_unread", TEAM_MAX_UNREAD },	    { "$max_project_mib", TEAM_MAX_PROJECT_MIB },
	{ "$max_store_mib", TEAM_MAX_STORE_MIB },   { "$row_bytes", TEAM_ROW_BYTES },
	{ "$delivery_bytes", TEAM_DELIVERY_BYTES }, { "$message_days", TEAM_MESSAGE_DAYS },
	{ "$idle_name_days", TEAM_IDLE_NAME_DAYS }, { "$slice_bytes", TEAM_SLICE_BYTES },
};

struct transaction_job {
	struct team_transaction *transaction;
	int (*work)(struct team_transaction *transaction, void *context);
	void *context;
};

static int work_and_reset(UNUSED struct store *store, void *context, UNUSED struct error *error)
{
	const struct transaction_job *job = context;
	const int r = job->work(job->transaction, job->context);

	team_reset_statements(job->transaction->team);
	return r;
}

int transaction_run(struct team_transaction *transaction,
		    int (*work)(struct team_transaction *transaction, void *context), void *context)
{
	struct transaction_job job = { transaction, work, context };

	/* A failure that sets no message of its own is a lack of memory. */
	error_write(transaction->error, ENOMEM, "cannot use the team's store");

	for (;;) {
		transaction->is_unfinished = false;

		const int r = store_transact(transaction->team->store, work_and_reset, &job,
					     transaction->error);
		if (r < 0 || !transaction->is_unfinished)
			return r;
		store_give_way();
	}
}

const char *transaction_argument(const struct team_transaction *transaction, const char *name)
{
	return json_string(transaction->request->arguments, name);
}

static int bind_json(sqlite3_stmt *statement, int at, const cJSON *value)
{
	if (!value)
		return sqlite3_bind_null(statement, at);
	if (cJSON_IsString(value))
		return sqlite3_bind_text(statement, at, value->valuestring, -1, SQLITE_STATIC);
	if (cJSON_IsNumber(value))
		return sqlite3_bind_int(statement, at, value->valueint);
	if (cJSON_IsBool(value))
		return sqlite3_bind_int(statement, at, cJSON_IsTrue(value));

	char *text = cJSON_PrintUnformatted(value);
	return text ? sqlite3_bind_text(statement, at, text, -1, free) : SQLITE_NOMEM;
}

static int bind_constant(sqlite3_stmt *statement, int at, const char *name)
{
	if (text_equal(name, "$person"))
		return sqlite3_bind_text(statement, at, TEAM_PERSON, -1, SQLITE_STATIC);
	for (size_t i = 0; i < COUNT_OF(constants); i++)
		if (text_equal(constants[i].name, name))
			return sqlite3_bind_int(statement, at, constants[i].value);
	return SQLITE_MISUSE;
}

static int bind_named(const struct team_transaction *transaction, sqlite3_stmt *statement, int at,
		      const char *name)
{
	if (*name == '$')
		return bind_constant(statement, at, name);
	if (text_equal(name, ":me"))
		return sqlite3_bind_text(statement, at, transaction->me, -1, SQLITE_STATIC);
	if (text_equal(name, ":body"))
		return sqlite3_bind_text(statement, at, transaction->request->body, -1,
					 SQLITE_STATIC);
	if (text_equal(name, ":holder"))
		return sqlite3_bind_int64(statement, at, transaction->team->holder);
	return bind_json(statement, at, json_member(transaction->request->arguments, name + 1));
}

static int bind_all(const struct team_transaction *transaction, sqlite3_stmt *statement,
		    const struct team_sql *sql)
{
	const struct store_value *next = sql->values;

	sqlite3_reset(statement);
	for (int at = 1; at <= sqlite3_bind_parameter_count(statement); at++) {
		const char *name = sqlite3_bind_parameter_name(statement, at);

		if (name ? bind_named(transaction, statement, at, name)
			 : store_bind(statement, at, next++))
			return -ENOMEM;
	}
	return 0;
}

static int refuse(sqlite3_stmt *row, struct denial *ret_failure)
{
	const int r = team_fail(ret_failure, store_column_text(row, 0), store_column_text(row, 2),
				"%s", store_column_text(row, 1));

	if (sqlite3_column_count(row) > 3)
		text_copy(ret_failure->rule, sizeof(ret_failure->rule), store_column_text(row, 3));
	return r;
}

int transaction_query(struct team_transaction *transaction, const struct team_sql *sql,
		      sqlite3_stmt **ret_row)
{
	int r = team_prepare(transaction->team, sql->name, ret_row, transaction->error);
	if (r < 0)
		return r;

	r = bind_all(transaction, *ret_row, sql);
	if (r < 0)
		return r;

	r = store_step(*ret_row, transaction->error);
	if (r > 0 && text_equal(sqlite3_column_name(*ret_row, 0) ?: "refusal", "refusal"))
		return refuse(*ret_row, &transaction->answer->failure);
	return r;
}

int transaction_ask(struct team_transaction *transaction, const struct team_sql *sql)
{
	sqlite3_stmt *row;

	return transaction_query(transaction, sql, &row);
}

int transaction_change(struct team_transaction *transaction, const struct team_sql *sql)
{
	sqlite3_stmt *statement;
	const int r = transaction_query(transaction, sql, &statement);

	return r < 0 ? r : sqlite3_changes(sqlite3_db_handle(statement));
}

static int note_time_out(struct team_transaction *transaction)
{
	const bool built = cJSON_AddTrueToObject(transaction->result, "timeout") &&
			   cJSON_AddTrueToObject(transaction->result, "retry");

	return built ? 1 : -ENOMEM;
}

int transaction_await(struct team_transaction *transaction, enum wakeup_kind kind, const char *key)
{
	const struct wakeup_topic topic = { transaction_argument(transaction, "project_id"), kind,
					    key };

	if (transaction->request->patience == TEAM_WILL_NOT_WAIT)
		return 0;
	if (transaction->request->patience == TEAM_HAS_WAITED)
		return note_time_out(transaction);

	const int fd =
		wakeups_register(transaction->team->wakeups_fd, &topic, transaction->me ?: "");
	if (fd == -EBUSY)
		return team_fail(&transaction->answer->failure, "TOO_MANY_WAITS",
				 "let a waiting call end, or cancel one; one wait is enough",
				 "too many calls are waiting under this name");
	if (fd < 0)
		return error_wrap(transaction->error, fd, "cannot wait in the team's folder");

	transaction->answer->wakeup_fd = fd;
	return 1;
}

#define COLUMN_BYTES 32 /* its name and punctuation */

static bool add_column(cJSON *object, sqlite3_stmt *row, int column)
{
	const char *label = sqlite3_column_name(row, column);
	const int type = sqlite3_column_type(row, column);
	char name[64];

	if (!label || type == SQLITE_NULL)
		return label;

	snprintf(name, sizeof(name), "%.*s", (int)strcspn(label, "?{"), label);
	if (text_ends_with(label, "?"))
		return cJSON_AddBoolToObject(object, name, sqlite3_column_int(row, column));
	if (text_ends_with(label, "{}"))
		return cJSON_AddRawToObject(object, name, store_column_text(row, column));
	if (type == SQLITE_INTEGER)
		return cJSON_AddNumberToObject(object, name, sqlite3_column_double(row, column));
	return cJSON_AddStringToObject(object, name, store_column_text(row, column));
}

static int add_columns(cJSON *object, sqlite3_stmt *row)
{
	for (int column = 0; column < sqlite3_column_count(row); column++)
		if (!add_column(object, row, column))
			return -ENOMEM;
	return 0;
}

/* Appends the current row to ARRAY, and returns the result of stepping to the next. */
static int append_row(struct team_transaction *transaction, cJSON *array, sqlite3_stmt *row)
{
	cJSON *object = cJSON_CreateObject();

	if (!cJSON_AddItemToArray(array, object)) {
		cJSON_Delete(object);
		return -ENOMEM;
	}
	if (add_columns(object, row) < 0)
		return -ENOMEM;
	return store_step(row, transaction->error);
}

int transaction_merge_row(struct team_transaction *transaction, cJSON *object,
			  const struct team_sql *sql)
{
	sqlite3_stmt *row;
	const int r = transaction_query(transaction, sql, &row);

	if (r <= 0)
		return r;
	if (add_columns(object, row) < 0)
		return -ENOMEM;

	/* A statement that writes is only over once it has been stepped past its row. */
	return store_step(row, transaction->error);
}

int transaction_merge_all(struct team_transaction *transaction, const char *const *names)
{
	int r = 0;

	for (; names && *names && r == 0; names++)
		r = transaction_merge_row(transaction, transaction->result, SQL(*names));
	return r;
}

int transaction_append_rows(struct team_transaction *transaction, cJSON *array,
			    const struct team_sql *sql)
{
	sqlite3_stmt *row;
	int r = transaction_query(transaction, sql, &row);

	while (r > 0)
		r = append_row(transaction, array, row);
	return r;
}

static size_t row_bytes(sqlite3_stmt *row)
{
	size_t bytes = 0;

	for (int column = 0; column < sqlite3_column_count(row); column++) {
		bytes += COLUMN_BYTES;
		if (sqlite3_column_type(row, column) == SQLITE_TEXT)
			bytes += (size_t)sqlite3_column_bytes(row, column);
	}
	return bytes;
}

static int argument_or(const struct team_transaction *transaction, const char *name, int fallback)
{
	const cJSON *value = json_member(transaction->request->arguments, name);

	return value ? value->valueint : fallback;
}

int transaction_add_page(struct team_transaction *transaction, const char *key,
			 const struct team_sql *sql)
{
	struct team_page page = { .offset = argument_or(transaction, "offset", 0),
				  .limit = argument_or(transaction, "limit", TEAM_MAX_PAGE_ROWS) };
	cJSON *array = cJSON_AddArrayToObject(transaction->result, key);
	sqlite3_stmt *row;
	size_t bytes = 0;

	if (!array)
		return -ENOMEM;

	int r = transaction_query(transaction, sql, &row);
	for (; r > 0 && page.count < page.limit; page.count++) {
		bytes += row_bytes(row);
		if (page.count > 0 && bytes > TEAM_MAX_PAGE_BYTES)
			break;
		r = append_row(transaction, array, row);
	}
	if (r < 0)
		return r;

	sqlite3_reset(row);
	page.has_more = r > 0;
	return team_page_describe(&page, transaction->result) < 0 ? -ENOMEM : page.count;
}
