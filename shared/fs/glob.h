/*
 * Patterns as in .gitignore, over whole components. One without a slash matches a name at any
 * depth; one with a slash is anchored at the root; a final slash asks for a folder; `**` stands
 * for any number of folders. There is no negation.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "shared/base/error.h"

/*
 * What fnmatch does for one name, but ? and a set take a whole UTF-8 character. A byte that is part
 * of none counts as one. In a UTF-8 locale glibc's also accepts what matches byte by byte, so that
 * ?? finds a letter of two bytes.
 */

bool wildcard_matches(const char *pattern, const char *name);

enum glob_flags {
	GLOB_IGNORE_CASE = 1 << 0,
	GLOB_ANCHORED = 1 << 1,	    /* even without a slash */
	GLOB_AS_WRITTEN = 1 << 2,   /* even if it looks like another notation */
	GLOB_BY_CHARACTER = 1 << 3, /* ? and sets take a character, not a byte; in exact case */
};

struct glob {
	uint64_t needed_bytes; /* a name without all of these cannot match */
	char *text;
	const char **parts;
	unsigned part_count;
	int match_flags;
	bool by_character;
	bool folders_only;
};

int glob_compile(struct glob *ret_glob, const char *pattern, enum glob_flags flags,
		 struct error *error);

/* Matches one path from the root, in any letter case. No character in it is special. */
int glob_compile_literal(struct glob *ret_glob, const char *path, struct error *error);

void glob_release(struct glob *glob);

/* Which bytes a name holds, roughly: lets most globs be passed over with one comparison. */
uint64_t glob_bytes_of(const char *name);

static inline bool glob_is_possible(const struct glob *glob, uint64_t name_bytes)
{
	return (glob->needed_bytes & ~name_bytes) == 0;
}

/*
 * Calls VISIT with a hash of each three bytes in a row that every matching path holds. Letter case
 * makes no difference to it.
 */
void glob_each_trigram(const struct glob *glob, void (*visit)(uint32_t hash, void *context),
		       void *context);

/* That hash, for the bytes at TEXT. Its high bits are the good ones. */
static inline uint32_t glob_trigram(const char text[static 3])
{
	const uint8_t *bytes = (const uint8_t *)text;

	return ((uint32_t)(bytes[0] << 16 | bytes[1] << 8 | bytes[2]) | 0x202020) * 0x9e3779b1;
}

/* How many components a path that matches can have. */
unsigned glob_max_depth(const struct glob *glob);

bool glob_matches(const struct glob *glob, const char *path, bool is_folder);

/* Whether PATH or a folder above it matches. */
bool glob_covers(const struct glob *glob, const char *path);

/* Whether something under FOLDER may match because it is there, and not just by its own name. */
bool glob_reaches_into(const struct glob *glob, const char *folder);

/* Whether anything at all under FOLDER may match. */
bool glob_leads_through(const struct glob *glob, const char *folder);
