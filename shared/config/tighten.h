/* A workspace's own config files came with the repository, so they can only tighten. */
#pragma once

#include "shared/config/config.h"

/* Applies them over every other source. What would loosen is ignored, with a warning. */
int tighten_from_workspace(struct config *config, struct error *error);
