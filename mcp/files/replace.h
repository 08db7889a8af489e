/* Gives a file new content in one step: readers see the old or the new, and a failure leaves the
 * old. */
#pragma once

#include "mcp/call.h"

/*
 * Creates or replaces what PATH leads to, or fails the call. The mode and extended attributes are
 * kept, and the owner where that is permitted. Other hard links keep the old content.
 */
int replace_file(struct call *call, const char *path, const char *bytes, size_t length);
