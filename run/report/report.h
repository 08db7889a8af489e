/*
 * The report of a run, from the audit and the journal: JSON of a bounded size, or a web page made
 * from that. Text is in its escaped form. A list is an object with its first "rows", and the number
 * of "more" that are left out.
 */
#pragma once

#include <stdio.h>

#include "shared/config/config.h"
#include "shared/json/json.h"
#include "shared/sqlite/store.h"

/* Fills the empty object REPORT. RUN may be AUDIT_RUN_LAST; -ENOENT if the audit lacks it. */
int report_gather(const struct config *config, struct store *audit, const char *state_folder,
		  int64_t run, cJSON *report, struct error *error);

/* Writes REPORT as one self-contained HTML page. */
int report_write_page(FILE *out, cJSON *report, struct error *error);
