/* What bounds an undo that the person did not ask for: a guard, or its policy. */
#pragma once

#include "shared/journal/format.h"

#define HOST_REFUSES (-EKEYREJECTED)

/* One change that is about to be made. */
struct deed {
	enum step_kind kind;
	const char *path;
	const struct stat *status; /* NULL for what is created */
	const char *path2;	   /* the new name, or a new symbolic link's text */
	mode_t mode;		   /* afterwards, for what is created or changed */
};

struct host {
	/* Slow work is done outside these, and all else in between. All but permit may be NULL. */
	void (*enter)(struct host *host);
	void (*leave)(struct host *host);

	/* 0 or HOST_REFUSES. */
	int (*permit)(struct host *host, const struct deed *deed);
	bool (*is_open)(struct host *host, const struct stat *status);
};
