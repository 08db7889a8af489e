/* Text files that are not UTF-8. */
#pragma once

#include <sys/types.h>

#include "mcp/call.h"

/* Each call converts the whole file, since lines cannot be found before that. */
#define ENCODING_MAX_BYTES (32 * MIB)

/* The name of the wide encoding whose byte order mark starts the file, or NULL. */
const char *encoding_by_mark(int fd);

bool encoding_is_utf8(const char *name);

/*
 * Returns a descriptor of the file's text in UTF-8, and changes *SIZE to match; or fails the call.
 * NAME is one that iconv knows.
 */
int encoding_convert(struct call *call, const char *path, int fd, const char *name, off_t *size);
