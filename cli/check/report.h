/* The formats of the result. Each writes to standard output, and fails only for want of memory. */
#pragma once

#include "checks/checks.h"
#include "checks/workspace/files.h"
#include "shared/json/json.h"

struct check_summary {
	const struct checks *checks;
	const struct checked_files *files;
	struct check_totals totals;
};

int report_as_text(const struct check_summary *report);
int report_as_json(const struct check_summary *report);
int report_as_sarif(const struct check_summary *report);
