/* The setting checkOnWrite. */
#pragma once

#include "mcp/call.h"

/* What a file held before the write. */
struct former {
	char *bytes;
	size_t length;
};

void former_release(struct former *former);

/* With the setting on, keeps what the file FD holds. What cannot be read counts as empty. */
void on_write_remember(const struct call *call, int fd, struct former *former);

/*
 * With the setting on, adds a block with the findings that a write has brought in, if there are
 * any. The write stands, so a check that fails is only mentioned there.
 */
int on_write_report(struct call *call, const char *path, const struct former *former,
		    const char *bytes, size_t length);
