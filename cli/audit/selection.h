/* The options of `wardfs audit` that choose events. */
#pragma once

#include <limits.h>

#include "audit/query.h"
#include "cli/command.h"
#include "shared/text/text.h"

#define AUDIT_NO_LIMIT INT64_MAX
#define AUDIT_FROM_START (-1)

/* Rows for a command's table of options. */
/* clang-format off */
#define AUDIT_SELECTION_OPTIONS                                                                  \
	{ "follow", 'f', NULL, "Keep printing events as they come." },                           \
	{ "run", 0, "RUN", "Only this run: its number, or last." },                              \
	{ "path", 0, "PATH", "Only this file, folder or glob." },                                \
	{ "op", 0, "OP", "Only this operation, such as read, write or delete." },                \
	{ "result", 0, "RESULT", "Only ok, denied or error." },                                  \
	{ "since", 0, "TIME", "From this date, time or duration ago: 2026-03-14, 09:30, 10m." }, \
	{ "until", 0, "TIME", "Up to and including this one." }
/* clang-format on */

struct audit_selection {
	struct audit_filter filter; /* points into the invocation, and the fields below */
	int64_t limit;
	int64_t after_id;
	char agent[TEXT_ESCAPED_SIZE(NAME_MAX)];
	char path[PATH_MAX];
	struct glob glob;
};

int audit_selection_parse(const struct invocation *invocation, const struct config *config,
			  struct audit_selection *ret_selection, struct error *error);

/* Also after a failure to parse. */
void audit_selection_release(struct audit_selection *selection);
#define auto_audit_selection scoped(audit_selection_release)
