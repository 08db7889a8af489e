/* Checking and fixing the files. */
#pragma once

#include "checks/checks.h"
#include "cli/check/access.h"
#include "cli/check/files.h"
#include "shared/text/terminal.h"

struct work {
	struct access *access;
	struct checks *checks;
	struct checked_files *files;
	struct progress *progress;
};

/* Checks each file that is waiting, on every core. With a HOST, the others too. */
void work_check(const struct work *work, struct check_host *host);

/*
 * Fixes the checked files that have fixable findings, as one call of a view: so it is in the audit
 * and the journal. Those that it changed are waiting again.
 */
int work_fix(const struct work *work, struct error *error);
