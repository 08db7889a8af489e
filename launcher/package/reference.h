/* How a person names a package. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "shared/base/error.h"

#define REFERENCE_MAX_VERSION 255
#define REFERENCE_LATEST "latest"

enum reference_kind {
	REFERENCE_FILE,	    /* ./server.mcpb */
	REFERENCE_V1,	    /* acme/tool@1.2.3 */
	REFERENCE_OFFICIAL, /* io.github.acme/tool@1.2.3: the part before the slash has a dot */
};

struct reference {
	enum reference_kind kind;
	char name[PATH_MAX];			 /* "acme/tool", or a file's real path */
	char version[REFERENCE_MAX_VERSION + 1]; /* or a git SHA or digest; "" for a file */
};

/* Asks no registry. */
int reference_parse(const char *text, struct reference *ret_reference, struct error *error);

/* Whether it means the same content for ever: an exact version, a git SHA or a digest. */
bool reference_is_pinned(const struct reference *reference);
