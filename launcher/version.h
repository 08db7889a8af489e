/* The spellings of a version that mean one thing for ever. */
#pragma once

#include <stdbool.h>

/* As 1.2.3 or v1.2.3-rc.1; not 1.2, nor a range. */
bool version_is_exact(const char *text);

bool version_is_git_sha(const char *text);
