/*
 * IP addresses, and endpoints: a host and a port, in one spelling however they were written. An
 * IPv4 address is held as ::ffff:A.B.C.D, so that one type serves for both kinds.
 */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#define ADDRESSES_MAX 32

/* Where a host may be found, best first. */
struct addresses {
	struct in6_addr items[ADDRESSES_MAX];
	size_t count;
};

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct in6_addr address_from_v4(struct in_addr v4);
struct in6_addr address_from_socket(const struct sockaddr *socket_address);
union socket_address address_to_socket(const struct in6_addr *address, uint16_t port);

/* 127.0.0.1 and ::1. */
struct addresses addresses_of_localhost(void);

bool address_is_loopback(const struct in6_addr *address);

/* False for whatever leads to this machine, its local networks, or no single host. */
bool address_is_public(const struct in6_addr *address);

#define ENDPOINT_MAX_HOST 253

struct endpoint {
	char host[ENDPOINT_MAX_HOST + 1]; /* lower case, no final dot; IPv6 in brackets */
	uint16_t port;			  /* 0 when none was given */
	bool numeric;
	struct in6_addr address; /* if numeric */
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
