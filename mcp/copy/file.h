/*
 * Copies one regular file or symbolic link. The copy is made as a draft and renamed, so the
 * destination is whole or as it was, and a link there is replaced rather than written through.
 */
#pragma once

#include <sys/stat.h>

#include "mcp/crew.h"

struct file_copy {
	const char *source; /* workspace paths, with no link before the last component */
	const char *destination;
	mode_t type;	     /* of the source: S_IFREG or S_IFLNK */
	bool replaces;	     /* otherwise an existing destination is -EEXIST */
	bool keeps_metadata; /* the exact mode, and the time of modification */
	struct meter *meter; /* advanced by the bytes that are not holes */

	int64_t size;	     /* of the finished copy; 0 for a link */
	const char *culprit; /* the path that a failure is about */
};

/*
 * A failure is the caller's to report. Without keeps_metadata, a new file gets the source's mode
 * less the umask, and a replaced file keeps its own. Set-id bits are never copied.
 */
int file_copy_run(const struct call *call, struct file_copy *copy);
