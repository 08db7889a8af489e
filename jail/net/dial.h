/* Resolving a host and connecting to it, both in ways that can be cancelled. */
#pragma once

#include "jail/net/address.h"
#include "jail/net/wait.h"

/*
 * The addresses of TARGET, or -ENXIO. Only real names reach the resolver, whose own time-outs
 * apply. -ECANCELED as soon as STOP_FD is readable.
 */
int lookup(const struct endpoint *target, int stop_fd, struct addresses *ret_addresses);

/* A non-blocking socket, connected to whichever of ADDRESSES answers first. */
int dial(const struct addresses *addresses, uint16_t port, struct deadline deadline);
