/* Writes the audit's events as JSON Lines or CSV, for other programs to read. */
#pragma once

#include <stdio.h>

#include "audit/query.h"
#include "shared/text/text.h"

enum export_format {
	EXPORT_JSON_LINES,
	EXPORT_CSV,
};

/* Each row says which machine and workspace it is from. Both are in their escaped form. */
struct audit_export {
	enum export_format format;
	char machine[TEXT_ESCAPED_SIZE(NAME_MAX)];
	char workspace[TEXT_ESCAPED_SIZE(PATH_MAX)];
};

/* Inside a view, WORKSPACE_ROOT is the mountpoint. So it counts only if the audit has no run. */
int audit_export_find_workspace(struct audit_export *export, struct store *store,
				const char *workspace_root, struct error *error);

/* Writes the names of the columns, if the format has them and OUT is not a file with content. */
void audit_export_heading(const struct audit_export *export, FILE *out);

/* Writes the next page of QUERY, in whole rows. Returns how many. */
int audit_export_page(const struct audit_export *export, struct audit_query *query, FILE *out,
		      struct error *error);
