/* A list of edits: a JSON array of objects with the strings oldText and newText. */
#pragma once

#include "mcp/tools/call.h"
#include "mcp/tools/files/edit/document.h"

/* The file is held in memory three or four times over. */
#define EDITS_MAX_FILE_BYTES (256 * MIB)
#define EDITS_MAX_COUNT 10000

/* Applies them in order, or fails the call. */
int edits_apply(struct call *call, const cJSON *edits, struct edit_document *document);

/* Reads the open file PATH, or fails the call. EXPECTED_CHECKSUM may be NULL. */
int edits_load(struct call *call, const char *path, int fd, const char *expected_checksum,
	       struct edit_document *ret_document);

/* Both, and then replaces the file, without losing anyone else's change to it. */
int edits_apply_to_file(struct call *call, const char *path, const cJSON *edits,
			const char *expected_checksum);
