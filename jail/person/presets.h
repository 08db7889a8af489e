/* What the agents that people run most need of the person's home: a login, and settings. */
#pragma once

#include "jail/person/home.h"

/* Does nothing unless the spec's command is one of them. HOME is kept. */
int presets_apply(struct jail_spec *spec, const struct home *home, struct error *error);
