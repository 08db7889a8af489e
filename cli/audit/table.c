#include "cli/audit/table.h"

#include <uniwidth.h>

#define GAP 2
#define NUMBER_SIZE 32

/* Cells point into the event, whose text is escaped already, or into the buffers here. */
struct row {
	const char *cells[AUDIT_TABLE_COLUMNS];
	const char *path;
	const char *path2;
	char run[NUMBER_SIZE];
	char bytes[NUMBER_SIZE];
};

static const struct row heading = {
	.cells = { "TIME", "RUN", "AGENT", "PROGRAM", "OP", "RESULT", "DETAIL" },
	.path = "PATH",
};

static const char *format_number(const cJSON *event, const char *key, const char *unit,
				 char buffer[static NUMBER_SIZE])
{
	const cJSON *number = json_member(event, key);

	if (!cJSON_IsNumber(number))
		return NULL;
	snprintf(buffer, NUMBER_SIZE, "%.0f%s", number->valuedouble, unit);
	return buffer;
}

static const char *errno_name(const cJSON *event)
{
	const cJSON *number = json_member(event, "errno");

	return cJSON_IsNumber(number) ? strerrorname_np(number->valueint) : NULL;
}

static void fill_row(const cJSON *event, struct row *row)
{
	const char *const cells[AUDIT_TABLE_COLUMNS] = {
		json_string(event, "time"),
		format_number(event, "run", "", row->run),
		json_string(event, "agent"),
		json_string(event, "program"),
		json_string(event, "op"),
		json_string(event, "result"),
		json_string(event, "rule") ?: errno_name(event)
			?: format_number(event, "bytes", " B", row->bytes),
	};

	for (size_t i = 0; i < AUDIT_TABLE_COLUMNS; i++)
		row->cells[i] = cells[i] ?: "-";
	row->path = json_string(event, "path") ?: "-";
	row->path2 = json_string(event, "path2");
}

static int width_of(const char *text)
{
	return u8_strwidth((const uint8_t *)text, "UTF-8");
}

static void widen(struct audit_table *table, const struct row *row)
{
	for (size_t i = 0; i < AUDIT_TABLE_COLUMNS; i++) {
		const int width = width_of(row->cells[i]);

		table->widths[i] = MAX(table->widths[i], width);
	}
}

static void print_row(const struct audit_table *table, const struct row *row)
{
	for (size_t i = 0; i < AUDIT_TABLE_COLUMNS; i++)
		printf("%s%*s", row->cells[i], table->widths[i] - width_of(row->cells[i]) + GAP,
		       "");
	if (row->path2)
		printf("%s -> %s\n", row->path, row->path2);
	else
		puts(row->path);
}

void audit_table_print(struct audit_table *table, const cJSON *events)
{
	const cJSON *event;
	struct row row;

	widen(table, &heading);
	cJSON_ArrayForEach(event, events) {
		fill_row(event, &row);
		widen(table, &row);
	}

	if (!table->has_heading)
		print_row(table, &heading);
	table->has_heading = true;

	cJSON_ArrayForEach(event, events) {
		fill_row(event, &row);
		print_row(table, &row);
	}
}
