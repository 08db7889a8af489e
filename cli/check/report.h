/* The formats of the result. Each writes to standard output, and fails only for want of memory. */
#pragma once

#include "checks/checks.h"
#include "cli/check/files.h"
#include "shared/json/json.h"

struct report {
	const struct checks *checks;
	const struct checked_files *files;
	struct totals totals;
};

int report_as_text(const struct report *report);
int report_as_json(const struct report *report);
int report_as_sarif(const struct report *report);

/* Prints the items of a JSON array one a line, so that no report is in memory twice. */
struct json_list {
	size_t count;
};

/* Frees ITEM. With IS_WHOLE false, memory ran out while it was made. */
int json_list_print(struct json_list *list, cJSON *item, bool is_whole);
