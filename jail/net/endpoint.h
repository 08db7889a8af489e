/* A host and a port, in one spelling however they were written. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#define ENDPOINT_MAX_HOST 253

struct endpoint {
	char host[ENDPOINT_MAX_HOST + 1]; /* lower case, no final dot; IPv6 in brackets */
	uint16_t port;			  /* 0 when none was given */
	bool numeric;
	struct in6_addr address; /* if numeric; see address.h */
};

struct endpoint_text {
	char text[ENDPOINT_MAX_HOST + sizeof(":65535")];
};

/*
 * Reads HOST or HOST:PORT. Whatever the C library would take for an address (0x7f.1, 2130706433)
 * becomes that address. -ERANGE for a bad port, -EINVAL for a bad host.
 */
int endpoint_parse(const char *text, struct endpoint *ret_endpoint);

struct endpoint endpoint_from_address(const struct in6_addr *address, uint16_t port);

/* HOST:PORT, or only HOST without a port. */
struct endpoint_text endpoint_format(const struct endpoint *endpoint);

bool endpoint_is_localhost(const struct endpoint *endpoint);

/* By its very spelling: localhost, or a loopback address. */
bool endpoint_is_loopback(const struct endpoint *endpoint);
