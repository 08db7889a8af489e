#pragma once

#include "checks/checks.h"

/*
 * As checks_run, less what was found in the file's FORMER bytes too. A finding is the same while
 * its rule, its message and the text of its line are, wherever that line has moved.
 */
int checks_run_for_news(struct checks *checks, const struct check_request *request,
			const struct bytes *former, struct check_result *ret_result,
			struct error *error);
