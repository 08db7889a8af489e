/* A private view from which jails can be made, as the checkers that run programs need. */
#pragma once

#include "fuse/view.h"
#include "jail/tree/stage.h"

/*
 * As view_open, for a view that was spawned as VIEW_STAGED. Where no jail can be made the view
 * still opens, and the stage says why. Close the stage and the root before the view.
 */
int staging_open(struct view *view, const char *workspace, struct view_access *ret_access,
		 struct stage *ret_stage, struct error *error);
