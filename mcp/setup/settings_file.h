/* Another program's settings file, which is read and then replaced whole or not at all. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "shared/base/error.h"
#include "shared/base/scope.h"

#define SETTINGS_FILE_MAX_BYTES (16 * MIB)

struct settings_file {
	char path[PATH_MAX]; /* where its links lead */
	char *text;	     /* valid UTF-8; NULL if there is no file */
	struct stat status;
};

/* NAME is a workspace path. Errors speak of the file as "it". */
int settings_file_read(const char *workspace, const char *name, struct settings_file *file,
		       struct error *error);

/* Keeps the file's owner and permissions. A new file gets its folder too, and replaces nothing. */
int settings_file_replace(const struct settings_file *file, const char *text, struct error *error);

void settings_file_release(struct settings_file *file);
#define auto_settings_file scoped(settings_file_release)
