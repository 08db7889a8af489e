/* Reads the events that pass a filter, a page at a time. */
#include "audit/query.h"

#include <inttypes.h>

#include "shared/fs/path.h"
#include "shared/sqlite/store.h"
#include "shared/text/text.h"

#define PAGE_EVENTS 1000

/* ?1 and ?2 bound the ids. A link's target and an attribute's name are not workspace paths. */
#define FROM_MATCHING_EVENTS                                                                     \
	" FROM events WHERE id > ?1 AND id <= ?2"                                                \
	" AND (?3 = 0 OR run = ?3) AND (?4 IS NULL OR agent = ?4)"                               \
	" AND (?5 IS NULL OR op = lower(?5)) AND (?6 IS NULL OR result = ?6)"                    \
	" AND (?7 = 0 OR time >= strftime('%Y-%m-%dT%H:%M:%fZ', ?7 / 1e3, 'unixepoch'))"         \
	" AND (?8 < 0 OR time <= strftime('%Y-%m-%dT%H:%M:%fZ', ?8 / 1e3, 'unixepoch'))"         \
	" AND (NOT ?9 OR is_covered(path) OR (op NOT IN ('symlink', 'setxattr', 'removexattr', " \
	"'getxattr')"                                                                            \
	" AND is_covered(path2)))"

static const char page_sql[] = "SELECT *" FROM_MATCHING_EVENTS " ORDER BY id LIMIT ?10";
static const char full_page_sql[] =
	"SELECT *, (SELECT tool FROM records WHERE id = events.call),"
	" (SELECT lower(hex(hash)) FROM records WHERE id = events.id)" FROM_MATCHING_EVENTS
	" ORDER BY id LIMIT ?10";
static const char skip_sql[] =
	"SELECT id" FROM_MATCHING_EVENTS " ORDER BY id DESC LIMIT 1 OFFSET ?10";
static const char last_pruned_sql[] = "SELECT last_event FROM prunes ORDER BY last_id DESC LIMIT 1";

struct audit_query {
	struct store *store;
	struct audit_filter filter;
	int64_t after_id; /* the events up to here are done with */
	int64_t head_id;  /* those past here wait for the next round */
	bool is_round_over;
	bool has_place; /* AFTER_ID is where a reader stopped, so a cut past it is a gap */
	struct audit_gap gap;
};

struct query_page {
	struct audit_query *query;
	const char *sql;
	audit_visitor *visit;
	void *context;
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

	r = resolve_run(store, &query->filter.run, error);
	if (r < 0)
		return r;

	r = find_head(query, error);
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

int audit_query_resume(struct audit_query *query, int64_t after_id, struct error *error)
{
	if (after_id > query->head_id)
		return error_set(error, -EBADMSG,
				 "the audit ends at row %" PRId64 ", before %" PRId64
				 ": it was replaced, or "
				 "the id is another audit's; start again from 0",
				 query->head_id, after_id);
	query->after_id = after_id;
	query->has_place = true;
	return 0;
}

static int add_row(sqlite3_stmt *row, void *events)
{
	return cJSON_AddItemToArray(events, store_row_to_json(row)) ? 0 : -ENOMEM;
}

static int look_for_gap(struct audit_query *query, struct error *error)
{
	int64_t last_id;
	const int r = store_query_integer(query->store, last_pruned_sql, STORE_NO_VALUES, &last_id,
					  error);

	if (query->has_place && last_id > query->after_id)
		query->gap = (struct audit_gap){ query->after_id + 1, last_id };
	query->after_id = MAX(query->after_id, last_id);
	query->has_place = true;
	return r;
}

static int read_page(UNUSED struct store *store, void *context, struct error *error)
{
	const struct query_page *page = context;
	struct audit_query *query = page->query;
	auto_statement sqlite3_stmt *rows = NULL;
	int64_t last_id = 0;
	int count = 0;

	int r = query->is_round_over ? find_head(query, error) : 0;
	if (r == 0) {
		r = look_for_gap(query, error);
		if (r == 0)
			r = select_events(query, page->sql, PAGE_EVENTS, &rows, error);
	}
	for (; r > 0; r = store_step(rows, error), count++) {
		r = page->visit(rows, page->context);
		if (r < 0)
			return error_wrap(error, r, "cannot read the audit");
		last_id = sqlite3_column_int64(rows, 0);
	}
	if (r < 0)
		return r;

	query->after_id = count == PAGE_EVENTS ? last_id : MAX(query->after_id, query->head_id);
	query->is_round_over = count == 0;
	return count;
}

int audit_query_visit_page(struct audit_query *query, audit_visitor *visit, void *context,
			   struct error *error)
{
	struct query_page page = { query, full_page_sql, visit, context };

	return store_read(query->store, read_page, &page, error);
}

int audit_query_next_page(struct audit_query *query, cJSON **ret_events, struct error *error)
{
	auto_json cJSON *events = cJSON_CreateArray();
	struct query_page page = { query, page_sql, add_row, events };

	if (!events)
		return error_wrap(error, -ENOMEM, "cannot read the audit");

	const int count = store_read(query->store, read_page, &page, error);
	if (count >= 0)
		*ret_events = take_ptr(&events);
	return count;
}

bool audit_query_take_gap(struct audit_query *query, struct audit_gap *ret_gap)
{
	*ret_gap = query->gap;
	query->gap = (struct audit_gap){ 0 };
	return ret_gap->last_id != 0;
}

void audit_query_close(struct audit_query *query)
{
	free(query);
}
