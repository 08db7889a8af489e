#pragma once

#include "fuse/core/request.h"

/*
 * Puts a small file in the kernel's cache during its first open for reading, and tells whether it
 * did. Call it after node_keeps_pages, with the request's handle open.
 */
bool preload_content(const struct request *rq, const struct stat *status);
