/* The options of `wardfs audit` that choose events. */
#pragma once

#include <limits.h>

#include "cli/command.h"
#include "shared/audit/query.h"
#include "shared/base/text.h"

#define AUDIT_NO_LIMIT INT64_MAX

struct audit_selection {
	struct audit_filter filter; /* points into the invocation, and the fields below */
	int64_t limit;
	char agent[TEXT_ESCAPED_SIZE(NAME_MAX)];
	char path[PATH_MAX];
	struct glob glob;
};

int audit_selection_parse(const struct invocation *invocation, const struct config *config,
			  struct audit_selection *ret_selection, struct error *error);

/* Also after a failure to parse. */
void audit_selection_release(struct audit_selection *selection);
#define auto_audit_selection scoped(audit_selection_release)
