/*
 * A mount namespace that holds a view, so that jails can be made from it although it is not in the
 * host's tree.
 *
 * Only a mount that is in some namespace can be bound. So this is a copy of our namespace, with the
 * view over the workspace's path. No process lives in it and one descriptor holds it, so it goes
 * with its owner, however that dies.
 *
 * A checker's jail gets that view under an overlay of its own. What it reads there has passed the
 * guard; what it writes stays in memory, and is gone with the jail.
 */
#pragma once

#include <stdint.h>

#include "shared/base/error.h"

struct view_namespace {
	int fd; /* or the negative errno that FAILURE words */
	struct error failure;
};

/* VIEW is a path, which may be unmounted afterwards. In a jail it is WORKSPACE itself. */
void view_namespace_open(const char *view, const char *workspace,
			 struct view_namespace *ret_view_namespace);

/* Does not return if this process was started by view_namespace_open. */
void view_namespace_hand_over_if_asked(char *const *argv);

/* A throwaway overlay on the workspace, in which the file PATH holds BYTES. */
struct workspace_overlay {
	const struct view_namespace *view_namespace;
	const char *workspace;
	const char *path; /* a workspace path with no link in it */
	const char *bytes;
	size_t length;
};

/*
 * For a child that is to become bubblewrap: from now on the workspace's path leads to the overlay.
 * MAX_BYTES, unless 0, bounds what can be written there.
 */
int workspace_overlay_enter(const struct workspace_overlay *overlay, int64_t max_bytes);
