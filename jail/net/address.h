/* IP addresses of both kinds in one type: an IPv4 address is held as ::ffff:A.B.C.D. */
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
