/*
 * Reads and writes a file's content and extended attributes. FD may be an O_PATH descriptor, and
 * the file's mode may deny its own owner access.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "shared/base/scope.h"

/* For each attribute: its name and a NUL, its value's length in 4 bytes, and the value. */
struct xattrs {
	char *bytes;
	size_t size;
};

/* A file's mode from before its owner widened it for a while. */
struct saved_mode {
	int fd; /* negative while the mode is not widened */
	mode_t mode;
};

/* Adds BITS to the mode of FD. False if that cannot be done. */
bool mode_widen(struct saved_mode *saved, int fd, mode_t bits);
void mode_restore(const struct saved_mode *saved);

/* Opens a regular file anew, with an access mode or O_PATH. */
int content_open(int fd, int access);

/* Copies into an empty file: by reflink where that works, and leaving holes as they are. */
int content_copy(int from_fd, int to_fd);

int xattrs_read(int fd, struct xattrs *ret_xattrs);

/* Makes these the file's only attributes, bar those that take a privilege to change. */
int xattrs_write(int fd, const char *bytes, size_t size);

static inline void xattrs_release(struct xattrs *xattrs)
{
	free(xattrs->bytes);
}
#define auto_xattrs scoped(xattrs_release)
