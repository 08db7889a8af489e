#pragma once

#include <limits.h>

#include "mcp/call.h"

/* The folder that ARGUMENT leads to, with no link in its path; or fails the call. */
int folder_argument(struct call *call, const char *argument, char ret_path[static PATH_MAX]);
