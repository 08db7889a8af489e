/* Copying bytes both ways between two sockets, for the proxy and for a launched server's port. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "jail/net/http.h"

/* A head grows on its way, by a CR a line at worst. */
#define RELAY_MAX_OPENING (2 * HTTP_MAX_HEAD)

struct relay {
	int client;
	int server;
	int stop_fd;
	const char *opening; /* for the server, before anything more from the client */
	size_t opening_length;
	uint64_t client_bytes; /* what the client sends beyond these is dropped */
	bool one_response;     /* tell the client, in the server's HTTP response, to close */

	/* May be NULL. Sees bytes before they are sent; a failure ends that direction. */
	int (*watch)(void *context, const char *bytes, size_t length);
	void *client_context;
	void *server_context;
};

/* Copies both ways between non-blocking sockets, until both ways have ended or fallen silent. */
void relay_run(const struct relay *relay);
