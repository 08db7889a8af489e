/* A private view from which jails can be made, as the checkers that run programs need. */
#pragma once

#include "fuse/view.h"
#include "jail/tree/view_namespace.h"

/*
 * As view_open, for a view that was spawned as VIEW_STAGED. Where no jail can be made the view
 * still opens, and the stage says why. Close the stage and the root before the view.
 */
int checker_view_open(struct view *view, const char *workspace, struct view_access *ret_access,
		      struct view_namespace *ret_view_namespace, struct error *error);
