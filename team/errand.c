#include "team/errand.h"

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
	struct errand *errand;
	int (*work)(struct errand *errand, void *context);
	void *context;
};

static int work_and_reset(UNUSED struct store *store, void *context, UNUSED struct error *error)
{
	const struct transaction *transaction = context;
	const int r = transaction->work(transaction->errand, transaction->context);

	team_reset_statements(transaction->errand->team);
	return r;
}

int errand_transact(struct errand *errand, int (*work)(struct errand *errand, void *context),
		    void *context)
{
	struct transaction transaction = { errand, work, context };

	/* What fails without a word has run out of memory. */
	error_write(errand->error, ENOMEM, "cannot use the team's store");

	for (;;) {
		errand->is_unfinished = false;

		const int r = store_transact(errand->team->store, work_and_reset, &transaction,
					     errand->error);
		if (r < 0 || !errand->is_unfinished)
			return r;
		store_give_way();
	}
}

const char *errand_string(const struct errand *errand, const char *name)
{
	return json_string(errand->request->arguments, name);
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

static int bind_named(const struct errand *errand, sqlite3_stmt *statement, int at,
		      const char *name)
{
	if (*name == '$')
		return bind_constant(statement, at, name);
	if (text_equal(name, ":me"))
		return sqlite3_bind_text(statement, at, errand->me, -1, SQLITE_STATIC);
	if (text_equal(name, ":body"))
		return sqlite3_bind_text(statement, at, errand->request->body, -1, SQLITE_STATIC);
	if (text_equal(name, ":holder"))
		return sqlite3_bind_int64(statement, at, errand->team->holder);
	return bind_json(statement, at, json_member(errand->request->arguments, name + 1));
}

static int bind_all(const struct errand *errand, sqlite3_stmt *statement, const struct sql *sql)
{
	const struct store_value *next = sql->values;

	sqlite3_reset(statement);
	for (int at = 1; at <= sqlite3_bind_parameter_count(statement); at++) {
		const char *name = sqlite3_bind_parameter_name(statement, at);

		if (name ? bind_named(errand, statement, at, name)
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

int errand_query(struct errand *errand, const struct sql *sql, sqlite3_stmt **ret_row)
{
	const int r = team_prepare(errand->team, sql->name, ret_row, errand->error)
			      ?: bind_all(errand, *ret_row, sql) ?: store_step(*ret_row, errand->error);

	if (r > 0 && text_equal(sqlite3_column_name(*ret_row, 0) ?: "refusal", "refusal"))
		return refuse(*ret_row, &errand->answer->failure);
	return r;
}

int errand_ask(struct errand *errand, const struct sql *sql)
{
	sqlite3_stmt *row;

	return errand_query(errand, sql, &row);
}

int errand_change(struct errand *errand, const struct sql *sql)
{
	sqlite3_stmt *statement;
	const int r = errand_query(errand, sql, &statement);

	return r < 0 ? r : sqlite3_changes(sqlite3_db_handle(statement));
}

static int note_time_out(struct errand *errand)
{
	const bool built = cJSON_AddTrueToObject(errand->result, "timeout") &&
			   cJSON_AddTrueToObject(errand->result, "retry");

	return built ? 1 : -ENOMEM;
}

int errand_await(struct errand *errand, enum bell_kind kind, const char *key)
{
	const struct bell_topic topic = { errand_string(errand, "project_id"), kind, key };

	if (errand->request->patience == TEAM_WILL_NOT_WAIT)
		return 0;
	if (errand->request->patience == TEAM_HAS_WAITED)
		return note_time_out(errand);

	const int fd = bells_hang(errand->team->bells_fd, &topic, errand->me ?: "");
	if (fd == -EBUSY)
		return team_fail(&errand->answer->failure, "TOO_MANY_WAITS",
				 "let a waiting call end, or cancel one; one wait is enough",
				 "too many calls are waiting under this name");
	if (fd < 0)
		return error_wrap(errand->error, fd, "cannot wait in the team's folder");

	errand->answer->bell_fd = fd;
	return 1;
}
