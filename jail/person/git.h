/* What git needs from outside the workspace, to judge a repository as it does outside. */
#pragma once

#include "jail/person/home.h"

/* Shows the person's own list of files to ignore, if it is at git's usual place. */
void git_offer_ignore_list(struct layout *layout, const struct home *home);
