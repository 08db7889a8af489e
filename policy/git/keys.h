#pragma once

#include <stdbool.h>

/* Whether a key, in the spelling that git lists, is known to run nothing with this value. */
bool git_key_is_harmless(const char *key, const char *value);
