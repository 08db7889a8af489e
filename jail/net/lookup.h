#pragma once

#include "jail/net/address.h"
#include "jail/net/endpoint.h"

/*
 * The addresses of TARGET, or -ENXIO. Only real names reach the resolver, whose own time-outs
 * apply. -ECANCELED as soon as STOP_FD is readable.
 */
int lookup(const struct endpoint *target, int stop_fd, struct addresses *ret_addresses);
