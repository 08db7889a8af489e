/* The options of `wardfs audit` that choose events. */
#pragma once

#include <limits.h>

#include "cli/command.h"
#include "shared/audit/query.h"
#include "shared/base/text.h"

#define AUDIT_NO_LIMIT INT64_MAX

struct audit_selection {
	struct audit_filter filter; /* its text points into the invocation, and the fields below */
	int64_t limit;
	char agent[TEXT_ESCAPED_SIZE(NAME_MAX)];
	char path[TEXT_ESCAPED_SIZE(PATH_MAX)];
};

int audit_selection_parse(const struct invocation *invocation, const struct config *config,
			  struct audit_selection *ret_selection, struct error *error);
