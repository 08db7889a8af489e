/* What a watch may tell of: whatever listing folders and asking for attributes would show. */
#pragma once

#include "policy/policy.h"

/* Whether the view lists what is in FOLDER. */
bool sight_enters(struct policy *policy, const char *folder);

/* Whether it lists PATH, which need not exist. */
bool sight_shows(struct policy *policy, const char *path, bool is_folder);
