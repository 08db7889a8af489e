/* What a caller lends to the checkers that run programs. */
#pragma once

#include <stdatomic.h>

#include "jail/tree/view_namespace.h"

/* With a host, the path of a check_request is a workspace path with no link in it. */
struct check_host {
	int root_fd; /* the workspace, in the view that is staged */
	const struct view_namespace *view_namespace;
	const atomic_bool *cancelled; /* may be NULL */
};
