#include "team/transaction.h"

#include "shared/text/text.h"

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

struct transaction {
	struct team_transaction *team_transaction;
	int (*work)(struct team_transaction *team_transaction, void *context);
	void *context;
};

static int work_and_reset(UNUSED struct store *store, void *context, UNUSED struct error *error)
{
	const struct transaction *transaction = context;
	const int r = transaction->work(transaction->team_transaction, transaction->context);

	team_reset_statements(transaction->team_transaction->team);
	return r;
}

int team_transaction_transact(struct team_transaction *team_transaction,
			      int (*work)(struct team_transaction *team_transaction, void *context),
			      void *context)
{
	struct transaction transaction = { team_transaction, work, context };

	/* What fails without a word has run out of memory. */
	error_write(team_transaction->error, ENOMEM, "cannot use the team's store");

	for (;;) {
		team_transaction->is_unfinished = false;

		const int r = store_transact(team_transaction->team->store, work_and_reset,
					     &transaction, team_transaction->error);
		if (r < 0 || !team_transaction->is_unfinished)
			return r;
		store_give_way();
	}
}

const char *team_transaction_string(const struct team_transaction *team_transaction,
				    const char *name)
{
	return json_string(team_transaction->request->arguments, name);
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

static int bind_named(const struct team_transaction *team_transaction, sqlite3_stmt *statement,
		      int at, const char *name)
{
	if (*name == '$')
		return bind_constant(statement, at, name);
	if (text_equal(name, ":me"))
		return sqlite3_bind_text(statement, at, team_transaction->me, -1, SQLITE_STATIC);
	if (text_equal(name, ":body"))
		return sqlite3_bind_text(statement, at, team_transaction->request->body, -1,
					 SQLITE_STATIC);
	if (text_equal(name, ":holder"))
		return sqlite3_bind_int64(statement, at, team_transaction->team->holder);
	return bind_json(statement, at,
			 json_member(team_transaction->request->arguments, name + 1));
}

static int bind_all(const struct team_transaction *team_transaction, sqlite3_stmt *statement,
		    const struct sql *sql)
{
	const struct store_value *next = sql->values;

	sqlite3_reset(statement);
	for (int at = 1; at <= sqlite3_bind_parameter_count(statement); at++) {
		const char *name = sqlite3_bind_parameter_name(statement, at);

		if (name ? bind_named(team_transaction, statement, at, name)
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

int team_transaction_query(struct team_transaction *team_transaction, const struct sql *sql,
			   sqlite3_stmt **ret_row)
{
	const int r = team_prepare(team_transaction->team, sql->name, ret_row, team_transaction->error)
			      ?: bind_all(team_transaction, *ret_row, sql) ?: store_step(*ret_row, team_transaction->error);

	if (r > 0 && text_equal(sqlite3_column_name(*ret_row, 0) ?: "refusal", "refusal"))
		return refuse(*ret_row, &team_transaction->answer->failure);
	return r;
}

int team_transaction_ask(struct team_transaction *team_transaction, const struct sql *sql)
{
	sqlite3_stmt *row;

	return team_transaction_query(team_transaction, sql, &row);
}

int team_transaction_change(struct team_transaction *team_transaction, const struct sql *sql)
{
	sqlite3_stmt *statement;
	const int r = team_transaction_query(team_transaction, sql, &statement);

	return r < 0 ? r : sqlite3_changes(sqlite3_db_handle(statement));
}

static int note_time_out(struct team_transaction *team_transaction)
{
	const bool built = cJSON_AddTrueToObject(team_transaction->result, "timeout") &&
			   cJSON_AddTrueToObject(team_transaction->result, "retry");

	return built ? 1 : -ENOMEM;
}

int team_transaction_await(struct team_transaction *team_transaction, enum wakeup_kind kind,
			   const char *key)
{
	const struct wakeup_topic topic = { team_transaction_string(team_transaction, "project_id"),
					    kind, key };

	if (team_transaction->request->patience == TEAM_WILL_NOT_WAIT)
		return 0;
	if (team_transaction->request->patience == TEAM_HAS_WAITED)
		return note_time_out(team_transaction);

	const int fd = wakeups_hang(team_transaction->team->wakeups_fd, &topic,
				    team_transaction->me ?: "");
	if (fd == -EBUSY)
		return team_fail(&team_transaction->answer->failure, "TOO_MANY_WAITS",
				 "let a waiting call end, or cancel one; one wait is enough",
				 "too many calls are waiting under this name");
	if (fd < 0)
		return error_wrap(team_transaction->error, fd, "cannot wait in the team's folder");

	team_transaction->answer->wakeup_fd = fd;
	return 1;
}
