#include "team/rows.h"

#include "shared/text/text.h"
#include "team/request.h"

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

static int append_row(cJSON *array, sqlite3_stmt *row)
{
	cJSON *object = cJSON_CreateObject();

	if (cJSON_AddItemToArray(array, object))
		return add_columns(object, row);
	cJSON_Delete(object);
	return -ENOMEM;
}

int rows_merge(struct team_transaction *team_transaction, cJSON *object, const struct sql *sql)
{
	sqlite3_stmt *row;
	const int r = team_transaction_query(team_transaction, sql, &row);

	/* A statement that writes is only over once it has been stepped past its row. */
	return r > 0 ? add_columns(object, row) ?: store_step(row, team_transaction->error) : r;
}

int rows_merge_all(struct team_transaction *team_transaction, const char *const *names)
{
	int r = 0;

	for (; names && *names && r == 0; names++)
		r = rows_merge(team_transaction, team_transaction->result, SQL(*names));
	return r;
}

int rows_append(struct team_transaction *team_transaction, cJSON *array, const struct sql *sql)
{
	sqlite3_stmt *row;
	int r = team_transaction_query(team_transaction, sql, &row);

	while (r > 0)
		r = append_row(array, row) ?: store_step(row, team_transaction->error);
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

static int argument_or(const struct team_transaction *team_transaction, const char *name,
		       int fallback)
{
	const cJSON *value = json_member(team_transaction->request->arguments, name);

	return value ? value->valueint : fallback;
}

int rows_page(struct team_transaction *team_transaction, const char *key, const struct sql *sql)
{
	struct team_page page = { .offset = argument_or(team_transaction, "offset", 0),
				  .limit = argument_or(team_transaction, "limit",
						       TEAM_MAX_PAGE_ROWS) };
	cJSON *array = cJSON_AddArrayToObject(team_transaction->result, key);
	sqlite3_stmt *row;
	size_t bytes = 0;

	if (!array)
		return -ENOMEM;

	int r = team_transaction_query(team_transaction, sql, &row);
	for (; r > 0 && page.count < page.limit; page.count++) {
		bytes += row_bytes(row);
		if (page.count > 0 && bytes > TEAM_MAX_PAGE_BYTES)
			break;
		r = append_row(array, row) ?: store_step(row, team_transaction->error);
	}
	if (r < 0)
		return r;

	sqlite3_reset(row);
	page.has_more = r > 0;
	return team_page_describe(&page, team_transaction->result) ?: page.count;
}
