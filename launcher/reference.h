/* How a person names a package, and which versions mean one thing for ever. */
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

/* Parses TEXT. No registry is asked. */
int reference_parse(const char *text, struct reference *ret_reference, struct error *error);

/* Whether a reference means the same content for ever: an exact version, a git SHA or a digest. */
bool reference_is_pinned(const struct reference *reference);

/* True for 1.2.3 or v1.2.3-rc.1; not for 1.2, nor for a range. */
bool version_is_exact(const char *text);

bool version_is_git_sha(const char *text);
