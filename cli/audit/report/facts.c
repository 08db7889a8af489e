/*
 * SQLite does the counting, and sorts on disk what does not fit its cache. In a query, ?1 is the
 * run, ?2 and ?3 bound its ids, and ?4 and ?5 its times in microseconds.
 */
#include "cli/audit/report/facts.h"

#include <inttypes.h>

#include "policy/rule.h"
#include "shared/sqlite/store.h"

#define MAX_ROWS 500

extern const struct embedded_file report_queries[];

/* A start that has a number is a copy, made when the run's beginning was pruned. */
static const char run_sql[] =
	"SELECT runs.*, began.number NOT NULL AS pruned FROM runs "
	"JOIN records AS began ON began.kind = 'run_start' AND began.run = runs.id "
	"WHERE ?1 < 0 OR runs.id = ?1 ORDER BY runs.id DESC LIMIT 1";

static const char extent_sql[] =
	"SELECT min(id), max(id), min(time_us), max(time_us) FROM records WHERE run = ?1 AND id "
	"BETWEEN (SELECT coalesce(number, id) FROM records WHERE kind = 'run_start' AND run = ?1) "
	"AND coalesce((SELECT id FROM records WHERE kind = 'run_end' AND run = ?1), "
	"(SELECT id FROM head))";

struct gathering {
	cJSON *report;
	int64_t run;
	struct store_value parameters[5];
};

static int fail_for_memory(struct error *error)
{
	return error_wrap(error, -ENOMEM, "cannot make the report");
}

static int add_run(struct store *store, struct gathering *gathering, struct error *error)
{
	auto_statement sqlite3_stmt *row = NULL;
	const int r = store_query(store, run_sql, STORE_VALUES(store_integer(gathering->run)), &row,
				  error);

	if (r == 0 && gathering->run < 0)
		return error_set(error, -ENOENT, "the audit holds no run; start one first");
	if (r == 0)
		return error_set(error, -ENOENT,
				 "the audit holds no run %" PRId64
				 ": it never was, had the audit off, "
				 "or is pruned; see wardfs runs",
				 gathering->run);
	if (r < 0)
		return r;

	gathering->run = sqlite3_column_int64(row, 0);
	return cJSON_AddItemToObjectCS(gathering->report, "run", store_row_to_json(row))
		       ? 0
		       : fail_for_memory(error);
}

static int find_extent(struct store *store, struct gathering *gathering, struct error *error)
{
	auto_statement sqlite3_stmt *row = NULL;

	gathering->parameters[0] = store_integer(gathering->run);

	const int r =
		store_query(store, extent_sql, STORE_VALUES(gathering->parameters[0]), &row, error);
	for (size_t i = 1; r > 0 && i < COUNT_OF(gathering->parameters); i++)
		gathering->parameters[i] = store_integer(sqlite3_column_int64(row, (int)i - 1));
	return MIN(r, 0);
}

static int add_list(struct store *store, const struct gathering *gathering,
		    const struct embedded_file *query, struct error *error)
{
	auto_free char *name = strndup(query->name, strcspn(query->name, "."));
	cJSON *list = name ? cJSON_AddObjectToObject(gathering->report, name) : NULL;
	cJSON *rows = cJSON_AddArrayToObject(list, "rows");
	auto_statement sqlite3_stmt *row = NULL;
	int64_t count = 0;

	int r = rows ? store_prepare(store, query->bytes, &row, error) : fail_for_memory(error);
	if (r < 0)
		return r;

	const struct store_values values = { gathering->parameters,
					     (size_t)sqlite3_bind_parameter_count(row) };

	for (r = store_start(row, values, error); r > 0; r = store_step(row, error))
		if (++count <= MAX_ROWS && !cJSON_AddItemToArray(rows, store_row_to_json(row)))
			return fail_for_memory(error);
	if (r == 0 && !cJSON_AddNumberToObject(list, "more", (double)MAX(count - MAX_ROWS, 0)))
		return fail_for_memory(error);
	return r;
}

static int add_all(struct store *store, void *context, struct error *error)
{
	struct gathering *gathering = context;
	int r = add_run(store, gathering, error) ?: find_extent(store, gathering, error);

	for (const struct embedded_file *query = report_queries; r == 0 && query->name; query++)
		r = add_list(store, gathering, query, error);
	return r;
}

static bool describe_rule(sqlite3_value *rule, struct denial *ret_denial)
{
	return rule_describe_named((const char *)sqlite3_value_text(rule) ?: "", ret_denial);
}

static void reason_of(sqlite3_context *context, UNUSED int count, sqlite3_value **arguments)
{
	struct denial denial;

	if (describe_rule(arguments[0], &denial))
		sqlite3_result_text(context, denial.reason, -1, SQLITE_TRANSIENT);
}

static void remedy_of(sqlite3_context *context, UNUSED int count, sqlite3_value **arguments)
{
	struct denial denial;

	if (describe_rule(arguments[0], &denial))
		sqlite3_result_text(context, denial.remedy, -1, SQLITE_TRANSIENT);
}

/* How long something took, from microseconds. */
static void duration_of(sqlite3_context *context, UNUSED int count, sqlite3_value **arguments)
{
	static const struct {
		const char *name;
		double us;
	} units[] = {
		{ "d", 86400e6 }, { "h", 3600e6 }, { "min", 60e6 }, { "s", 1e6 }, { "ms", 1e3 }
	};
	const double us = sqlite3_value_double(arguments[0]);
	size_t i = 0;

	if (sqlite3_value_type(arguments[0]) == SQLITE_NULL)
		return;
	while (i + 1 < COUNT_OF(units) && us < units[i].us)
		i++;
	sqlite3_result_text(context, sqlite3_mprintf("%.1f %s", us / units[i].us, units[i].name),
			    -1, sqlite3_free);
}

int facts_add_audit(cJSON *report, struct store *store, int64_t run, struct error *error)
{
	struct gathering gathering = { .report = report, .run = run };

	return store_define_function(store, "reason_of", 1, reason_of, NULL, error)
		       ?: store_define_function(store, "remedy_of", 1, remedy_of, NULL, error)
		       ?: store_define_function(store, "duration_of", 1, duration_of, NULL, error)
		       ?: store_read(store, add_all, &gathering, error);
}
