/* What bounds an undo that the person did not ask for: a guard, or its policy. */
#pragma once

#include "journal/format.h"

#define HOST_REFUSES (-EKEYREJECTED)

struct host {
	/* Slow work is done outside these, and all else in between. All but permit may be NULL. */
	void (*enter)(struct host *host);
	void (*leave)(struct host *host);

	/* 0 or HOST_REFUSES. */
	int (*permit)(struct host *host, const struct fs_change *fs_change);
	bool (*is_open)(struct host *host, const struct stat *status);
};
