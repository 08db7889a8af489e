/* A file in one result, whatever it holds. */
#pragma once

#include "mcp/tools/call.h"

/* In base64 this still fits an answer. */
#define MEDIA_MAX_BYTES (5 * MIB)
#define MEDIA_TYPE_UNKNOWN "application/octet-stream"

struct media {
	char *bytes; /* followed by a NUL */
	size_t length;
	const char *type; /* by the name's extension; NULL if that says nothing */
};

/* Reads a regular file, or fails the call. */
int media_read(struct call *call, const char *path, struct media *ret_media);

/* The same for as much as fits from OFFSET on, which has no type. Returns the file's size. */
off_t media_read_part(struct call *call, const char *path, off_t offset, struct media *ret_media);

void media_clear(struct media *media);
#define auto_media scoped(media_clear)

/* Whether the content can travel as text: it is UTF-8, and escaping keeps it within the limit. */
bool media_is_text(const struct media *media);

/* False when out of memory. */
bool media_add_base64(cJSON *object, const char *key, const struct media *media);
