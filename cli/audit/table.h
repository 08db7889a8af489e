/* Events as an aligned table on stdout. */
#pragma once

#include "shared/json/json.h"

#define AUDIT_TABLE_COLUMNS 7 /* before the path, which comes last and is not padded */

/* Starts zeroed. Its columns widen as later pages need it. */
struct audit_table {
	int widths[AUDIT_TABLE_COLUMNS];
	bool has_heading;
};

void audit_table_print(struct audit_table *table, const cJSON *events);
