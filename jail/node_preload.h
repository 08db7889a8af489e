/* A script that makes Node use the proxy. The init writes it, since it is part of this program. */
#pragma once

#include "jail/environment.h"

/* Has every Node that is given ENVIRONMENT load it first, unless COMMAND could then not start. */
void node_preload_enable(struct environment *environment, char *const *command);

/* Writes the script. Call it inside the jail. */
int node_preload_write(void);
