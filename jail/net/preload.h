/* A script that makes Node use the proxy. The init writes it, since it is part of this program. */
#pragma once

#include "jail/environment.h"

/* Has every Node that is given ENVIRONMENT load it first, unless COMMAND could then not start. */
void preload_name(struct environment *environment, char *const *command);

/* Inside the jail. */
int preload_write(void);
