/* An item's content before and after a run, from wherever that still is. */
#pragma once

#include "journal/history.h"
#include "shared/text/hunks.h"

#define VERSION_MAX_BYTES (256 * MIB)

struct versions {
	const struct history *history;
	bool has_looked;
	void *later; /* what later runs kept, by how it looked */
};

void versions_release(struct versions *versions);

/*
 * The caller frees the bytes. -ENOENT if that version is nowhere, -EFBIG if it is too large, and 1
 * for the file as it is today, in place of how the run left it.
 */
int versions_read(struct versions *versions, const struct item *item, enum tense tense,
		  struct version *ret_version);

/* 0 for what git cannot hold. */
unsigned version_mode(const struct item *item, enum tense tense);
