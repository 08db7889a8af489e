/*
 * What a workspace's jails keep, in its state folder:
 *
 *   home/                 the private home
 *   jail/format           a link whose text is the version of all below
 *   jail/folders/NAME/    folders that only one agent sees, and those outside the home
 *   jail/originals/NAME   the person's settings as they were last copied
 *   jail/slots/N/         /tmp and the caches' layers, which serve one live run at a time
 */
#pragma once

#include <limits.h>

#include "shared/base/error.h"
#include "shared/config/config.h"

struct jail_store {
	char home[PATH_MAX];
	char folders[PATH_MAX];
	char originals[PATH_MAX];
	char slot[PATH_MAX];
	int slot_fd; /* locked while the run lasts */
};

/* Takes the first free slot. RET_STORE's descriptor is the caller's to close. */
int jail_store_open(const struct config *config, struct jail_store *ret_store, struct error *error);
