#include "shared/sqlite/json.h"

#include "shared/sqlite/store.h"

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
