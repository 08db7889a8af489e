/* Rows as lines of JSON or CSV. Their text is in its escaped form already (see text.h). */
#pragma once

#include <stdio.h>

#include "shared/sqlite/value.h"

struct cell {
	const char *name;
	struct store_value value; /* NULL, an integer, or text that ends with a NUL */
};

struct export_format {
	const char *name;
	void (*put_heading)(FILE *out, const struct cell *cells, size_t count); /* may be NULL */
	void (*put_row)(FILE *out, const struct cell *cells, size_t count);
};

extern const struct export_format export_json_lines;
extern const struct export_format export_csv;
