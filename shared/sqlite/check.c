#include "shared/sqlite/check.h"

#include "shared/text/text.h"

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

	int r = store_open(":memory:", format, &model, error)
			?: store_query(model,
				       "SELECT name, sql FROM sqlite_schema WHERE sql NOT NULL",
				       STORE_NO_VALUES, &wanted, error);
	while (r > 0)
		r = check_definition(store, wanted, error) ?: store_step(wanted, error);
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
