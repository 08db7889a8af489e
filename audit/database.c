#include "audit/database.h"

#include "shared/fs/path.h"

extern const struct embedded_file audit_migrations[];

const struct store_format audit_database_format = {
	.application_id = 0x77617564, /* "waud" */
	.migrations = audit_migrations,
	.shrinks = true,
};

int audit_database_path(const char *state_folder, char ret_path[static PATH_MAX],
			struct error *error)
{
	const int r = path_join(ret_path, state_folder, "audit.db");

	return r < 0 ? error_wrap(error, r, "cannot keep the audit in %s", state_folder) : 0;
}

int audit_database_open(const char *state_folder, struct store **ret_store, struct error *error)
{
	char path[PATH_MAX];

	return audit_database_path(state_folder, path, error)
		       ?: store_open(path, &audit_database_format, ret_store, error);
}
