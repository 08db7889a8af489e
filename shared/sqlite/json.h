#pragma once

#include <sqlite3.h>

#include "shared/json/json.h"

/* An object with a member for each column, or NULL when out of memory. */
cJSON *store_row_to_json(sqlite3_stmt *row);
