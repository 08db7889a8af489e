/*
 * Extended attributes as JSON: an array of objects with a name and either a value, which is UTF-8
 * text, or hex. FD may have been opened with O_PATH.
 */
#pragma once

#include "mcp/call.h"

/* Adds "xattrs" to OBJECT, if there are any. A value that cannot be read has an error instead. */
int xattrs_describe(const struct call *call, int fd, cJSON *object);

/* Fails the call unless LIST is fit to be applied. */
int xattrs_check(struct call *call, const cJSON *list);

/* Sets each, or removes one that has neither value nor hex. */
int xattrs_apply(int fd, const cJSON *list);
