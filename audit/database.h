/* A workspace's audit.db. */
#pragma once

#include <limits.h>

#include "shared/sqlite/store.h"

extern const struct store_format audit_database_format;

int audit_database_path(const char *state_folder, char ret_path[static PATH_MAX],
			struct error *error);

/* Creates it if it is missing. */
int audit_database_open(const char *state_folder, struct store **ret_store, struct error *error);
