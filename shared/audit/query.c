#include "shared/audit/query.h"

#include "shared/base/path.h"
#include "shared/base/text.h"

#define PAGE_EVENTS 1000

/* ?1 and ?2 bound the ids. A symbolic link's target is text, not a path in the workspace. */
#define FROM_MATCHING_EVENTS                                                             \
	" FROM events WHERE id > ?1 AND id <= ?2"                                        \
	" AND (?3 = 0 OR run = ?3) AND (?4 IS NULL OR agent = ?4)"                       \
	" AND (?5 IS NULL OR op = lower(?5)) AND (?6 IS NULL OR result = ?6)"            \
	" AND (?7 = 0 OR time >= strftime('%Y-%m-%dT%H:%M:%fZ', ?7 / 1e3, 'unixepoch'))" \
	" AND (?8 < 0 OR time <= strftime('%Y-%m-%dT%H:%M:%fZ', ?8 / 1e3, 'unixepoch'))" \
	" AND (NOT ?9 OR is_covered(path) OR (op <> 'symlink' AND is_covered(path2)))"

static const char page_sql[] = "SELECT *" FROM_MATCHING_EVENTS " ORDER BY id LIMIT ?10";
static const char skip_sql[] =
	"SELECT id" FROM_MATCHING_EVENTS " ORDER BY id DESC LIMIT 1 OFFSET ?10";

struct audit_query {
	struct store *store;
	struct audit_filter filter;
	int64_t after_id; /* the events up to here are done with */
	int64_t head_id;  /* those past here wait for the next round */
	bool is_round_over;
};

/* A name such as "[id].tsx" is a glob, and must still find itself. */
static bool covers(const struct audit_filter *filter, const char *escaped)
{
	char path[TEXT_ESCAPED_SIZE(PATH_MAX)];

	text_copy(path, sizeof(path), escaped);
	text_unescape(path);
	return path_below(path, filter->path) || (filter->glob && glob_covers(filter->glob, path));
}

static void is_covered(sqlite3_context *context, UNUSED int count, sqlite3_value **arguments)
{
	const char *path = (const char *)sqlite3_value_text(arguments[0]);

	sqlite3_result_int(context, path && covers(sqlite3_user_data(context), path));
}

static int find_head(struct audit_query *query, struct error *error)
{
	return store_query_integer(query->store, "SELECT id FROM head", STORE_NO_VALUES,
				   &query->head_id, error);
}

static int resolve_run(struct store *store, int64_t *run, struct error *error)
{
	if (*run != AUDIT_RUN_LAST)
		return 0;
	return store_query_integer(store, "SELECT coalesce(max(id), 1) FROM runs", STORE_NO_VALUES,
				   run, error);
}

int audit_query_open(struct store *store, const struct audit_filter *filter,
		     struct audit_query **ret_query, struct error *error)
{
	auto_audit_query struct audit_query *query = calloc(1, sizeof(*query));
	if (!query)
		return error_wrap(error, -ENOMEM, "cannot read the audit");

	query->store = store;
	query->filter = *filter;

	int r = store_define_function(store, "is_covered", 1, is_covered, &query->filter, error);
	if (r < 0)
		return r;

	r = resolve_run(store, &query->filter.run, error) ?: find_head(query, error);
	if (r < 0)
		return r;

	*ret_query = take_ptr(&query);
	return 0;
}

static struct store_value text_or_null(const char *text)
{
	return text ? store_text(text) : store_null();
}

static int select_events(struct audit_query *query, const char *sql, int64_t count,
			 sqlite3_stmt **ret_rows, struct error *error)
{
	const struct audit_filter *filter = &query->filter;
	const struct store_values values =
		STORE_VALUES(store_integer(query->after_id), store_integer(query->head_id),
			     store_integer(filter->run), text_or_null(filter->agent),
			     text_or_null(filter->op), text_or_null(filter->result),
			     store_integer(filter->since_ms), store_integer(filter->until_ms),
			     store_integer(filter->path != NULL), store_integer(count));

	return store_query(query->store, sql, values, ret_rows, error);
}

int audit_query_keep_latest(struct audit_query *query, int64_t count, struct error *error)
{
	auto_statement sqlite3_stmt *last_skipped = NULL;
	const int r = select_events(query, skip_sql, count, &last_skipped, error);

	if (r > 0)
		query->after_id = sqlite3_column_int64(last_skipped, 0);
	return r;
}

static bool add_column(cJSON *event, sqlite3_stmt *row, int column)
{
	const char *name = sqlite3_column_name(row, column);

	switch (sqlite3_column_type(row, column)) {
	case SQLITE_NULL:
		return cJSON_AddNullToObject(event, name);
	case SQLITE_INTEGER:
		return cJSON_AddNumberToObject(event, name, sqlite3_column_double(row, column));
	default:
		return cJSON_AddStringToObject(event, name,
					       (const char *)sqlite3_column_text(row, column));
	}
}

static bool add_row(cJSON *events, sqlite3_stmt *row)
{
	auto_json cJSON *event = cJSON_CreateObject();

	for (int column = 0; column < sqlite3_column_count(row); column++)
		if (!add_column(event, row, column))
			return false;
	return events && cJSON_AddItemToArray(events, take_ptr(&event));
}

int audit_query_next_page(struct audit_query *query, cJSON **ret_events, struct error *error)
{
	auto_json cJSON *events = cJSON_CreateArray();
	auto_statement sqlite3_stmt *rows = NULL;
	int64_t last_id = 0;
	int count = 0;

	int r = query->is_round_over ? find_head(query, error) : 0;
	if (r == 0)
		r = select_events(query, page_sql, PAGE_EVENTS, &rows, error);
	for (; r > 0; r = store_step(rows, error), count++) {
		if (!add_row(events, rows))
			return error_wrap(error, -ENOMEM, "cannot read the audit");
		last_id = sqlite3_column_int64(rows, 0);
	}
	if (r < 0)
		return r;

	query->after_id = count == PAGE_EVENTS ? last_id : query->head_id;
	query->is_round_over = count == 0;
	*ret_events = take_ptr(&events);
	return count;
}

void audit_query_close(struct audit_query *query)
{
	free(query);
}
