/*
 * What fnmatch does for one name, but ? and a set take a whole UTF-8 character. A byte that is part
 * of none counts as one. In a UTF-8 locale glibc's also accepts what matches byte by byte, so that
 * ?? finds a letter of two bytes.
 */
#pragma once

#include <stdbool.h>

bool wildcard_matches(const char *pattern, const char *name);
