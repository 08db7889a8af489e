/* The connection to the kernel. */
#pragma once

#include "fuse/core/guard.h"

/* Sets guard->session, also on failure. */
int session_mount(struct guard *guard, const char *mountpoint, const char *control_socket,
		  struct error *error);

/*
 * Takes the mount out of the tree, and returns a descriptor of its root. The mount then lasts
 * exactly as long as that is open somewhere, so no crash can leave it behind.
 */
int session_make_private(struct guard *guard, const char *mountpoint, struct error *error);

void session_close(struct guard *guard);
