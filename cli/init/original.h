/* Another program's file, which is replaced whole or not at all. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "shared/base/error.h"
#include "shared/base/scope.h"

#define ORIGINAL_MAX_BYTES (16 * MIB)

struct original {
	char path[PATH_MAX]; /* where its links lead */
	char *text;	     /* valid UTF-8; NULL if there is no file */
	struct stat status;
};

/* NAME is a workspace path. Errors speak of the file as "it". */
int original_read(const char *workspace, const char *name, struct original *original,
		  struct error *error);

/* Keeps the file's owner and permissions. A new file gets its folder too, and replaces nothing. */
int original_replace(const struct original *original, const char *text, struct error *error);

void original_release(struct original *original);
#define auto_original scoped(original_release)
