/*
 * The port of a server that speaks HTTP: a listener on our loopback, forwarded to the same port in
 * its jail.
 */
#pragma once

#include "jail/jail.h"
#include "launcher/server/audit.h"

#define PORT_MAX_CONNECTIONS 256 /* a further one is closed at once */

struct port;

/* Listens, so that a port in use is found before the server starts. */
int port_open(uint16_t number, struct launch_audit *audit, struct port **ret_port,
	      struct error *error);

/* Readable when a client waits. */
int port_fd(const struct port *port);

/* Hands that client to a thread, which waits a while for a server that is still starting. */
void port_accept(struct port *port, const struct jail *jail);

/* Cuts every connection. Call it before the jail is closed. */
void port_close(struct port *port);
DEFINE_SCOPED(struct port, port_close)
#define auto_port scoped(port_close_scoped)
