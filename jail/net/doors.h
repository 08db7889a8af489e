/* The sockets that listen on the jail's loopback: the proxy's, and the forwarded ports. */
#pragma once

#include "jail/net/allowlist.h"

/* Above the ports that the kernel hands out, and none that a development server favours. */
#define PROXY_PORT 61080

struct door {
	int listener;			/* non-blocking */
	const struct endpoint *forward; /* NULL for the proxy's own */
	struct in6_addr address;	/* in the jail, if forwarded */
};

struct doors {
	struct door *items;
	size_t count;
};

/* Takes over LISTENER, the proxy's, and opens the others beside it. Close DOORS even on failure. */
int doors_open(struct doors *doors, int listener, const struct allowlist *allowlist,
	       struct error *error);
void doors_close(struct doors *doors);
