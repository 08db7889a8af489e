#pragma once

#include "jail/net/address.h"
#include "jail/net/wait.h"

/* A non-blocking socket, connected to whichever of ADDRESSES answers first. */
int dial(const struct addresses *addresses, uint16_t port, struct patience patience);
