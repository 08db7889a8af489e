#pragma once

#include <stdbool.h>

/*
 * Whether PATH, or a folder above it, matches PATTERN. Both are workspace paths in their escaped
 * form. A component of PATTERN is a name, a shell glob, or "**" for any number of folders.
 */
bool subtree_contains(const char *pattern, const char *path);
