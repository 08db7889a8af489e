/* Brace expansion and globs in the arguments of tools. */
#pragma once

#include <stddef.h>

#include "mcp/tools/call.h"
#include "shared/fs/glob.h"

/* Brace expansion, as in a shell: a{b,c{1..2}} stands for ab, ac1 and ac2. */

/*
 * Hands TAKE each choice, none of which is longer than TEXT, until that fails. Gives -E2BIG after
 * MAX_COUNT of them. Braces that hold neither a comma nor a range are ordinary characters.
 */
int braces_expand(const char *text, size_t max_count, int (*take)(const char *, void *context),
		  void *context);

/*
 * The globs that tools take: *, ?, [set], ** for any folders, {a,b} and {1..9}. They match whole
 * components of a relative path, in their exact case, dot files included. A final slash asks for a
 * folder. Matching is safe from several threads.
 */

#define GLOBS_MAX_BYTES 1024 /* of one */
#define GLOBS_MAX_COUNT 1024 /* once braces are expanded */

enum globs_style {
	/* Which patterns match at any depth, rather than from the start of the path. */
	GLOBS_ANCHORED = 0,		  /* none, as in search_files */
	GLOBS_NAMES_ANYWHERE = 1 << 0,	  /* those without a slash, as in .gitignore */
	GLOBS_STARLESS_ANYWHERE = 1 << 1, /* those without a star, as in excludePatterns */

	/* A pattern for all that a folder holds also matches the folder. */
	GLOBS_EXCLUDING = 1 << 2,
};

/* Starts zeroed, and then matches nothing. */
struct globs {
	struct globs_item *items;
	size_t count;
};

int globs_add(struct globs *globs, const char *text, enum globs_style style, struct error *error);

/* Adds the pattern or patterns in an argument, if it was given; or fails the call. */
int globs_add_argument(struct globs *globs, struct call *call, const char *argument,
		       enum globs_style style);

bool globs_match(const struct globs *globs, const char *path, bool is_folder);

/* Whether PATH or a folder above it matches. */
bool globs_cover(const struct globs *globs, const char *path, bool is_folder);

/* Whether anything under FOLDER may match. */
bool globs_lead_through(const struct globs *globs, const char *folder);

void globs_release(struct globs *globs);
#define auto_globs scoped(globs_release)
