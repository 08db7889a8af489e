#pragma once

#include "jail/tree/layout.h"
#include "shared/config/config.h"

/* Keeps a jail from the person's config and from wardfs's state. */
void guards_lay_out(struct layout *layout, const struct config *config);
