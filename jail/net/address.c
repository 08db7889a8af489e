/* Classifying IP addresses, and parsing and printing endpoints. */
#include "jail/net/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shared/base/macros.h"
#include "shared/text/text.h"

#define V4_OFFSET 12

struct address_range {
	uint8_t start[16];
	unsigned bits;
};

static const struct address_range closed_v4[] = {
	{ { 0 }, 8 },		      /* unspecified, which reaches this machine */
	{ { 10 }, 8 },		      /* private */
	{ { 100, 64 }, 10 },	      /* carrier-grade NAT */
	{ { 127 }, 8 },		      /* loopback */
	{ { 168, 63, 129, 16 }, 32 }, /* Azure's services for a virtual machine */
	{ { 169, 254 }, 16 },	      /* link-local, with the clouds' metadata */
	{ { 172, 16 }, 12 },	      /* private */
	{ { 192, 0, 0 }, 24 },	      /* protocol assignments */
	{ { 192, 168 }, 16 },	      /* private */
	{ { 198, 18 }, 15 },	      /* benchmarking, used as private */
	{ { 224 }, 3 },		      /* multicast, reserved and broadcast */
};

/* IPv6 ranges that lead to the IPv4 address found at OFFSET. */
static const struct {
	struct address_range range;
	size_t offset;
} carriers[] = {
	{ { { [10] = 0xff, 0xff }, 96 }, V4_OFFSET },	   /* IPv4-mapped */
	{ { { 0x00, 0x64, 0xff, 0x9b }, 96 }, V4_OFFSET }, /* NAT64 */
	{ { { 0x20, 0x02 }, 16 }, 2 },			   /* 6to4 */
};

static const struct address_range global_unicast = { { 0x20 }, 3 };
static const struct address_range teredo = { { 0x20, 0x01 }, 32 };

static bool range_holds(const struct address_range *range, const uint8_t *bytes)
{
	const unsigned whole = range->bits / CHAR_BIT;
	const unsigned rest = range->bits % CHAR_BIT;

	return memcmp(bytes, range->start, whole) == 0 &&
	       (rest == 0 || (bytes[whole] ^ range->start[whole]) >> (CHAR_BIT - rest) == 0);
}

static bool v4_is_public(const uint8_t *bytes)
{
	for (size_t i = 0; i < COUNT_OF(closed_v4); i++)
		if (range_holds(&closed_v4[i], bytes))
			return false;
	return true;
}

bool address_is_public(const struct in6_addr *address)
{
	const uint8_t *bytes = address->s6_addr;

	for (size_t i = 0; i < COUNT_OF(carriers); i++)
		if (range_holds(&carriers[i].range, bytes))
			return v4_is_public(bytes + carriers[i].offset);
	return range_holds(&global_unicast, bytes) && !range_holds(&teredo, bytes);
}

bool address_is_loopback(const struct in6_addr *address)
{
	if (IN6_IS_ADDR_V4MAPPED(address))
		return address->s6_addr[V4_OFFSET] == IN_LOOPBACKNET;
	return IN6_IS_ADDR_LOOPBACK(address);
}

struct addresses addresses_of_localhost(void)
{
	const struct in_addr v4 = { htonl(INADDR_LOOPBACK) };

	return (struct addresses){ { address_from_v4(v4), in6addr_loopback }, 2 };
}

struct in6_addr address_from_v4(struct in_addr v4)
{
	return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), v4.s_addr } };
}

struct in6_addr address_from_socket(const struct sockaddr *socket_address)
{
	if (socket_address->sa_family == AF_INET)
		return address_from_v4(((const struct sockaddr_in *)socket_address)->sin_addr);
	return ((const struct sockaddr_in6 *)socket_address)->sin6_addr;
}

union socket_address address_to_socket(const struct in6_addr *address, uint16_t port)
{
	union socket_address result = {
		.v6 = { .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = *address }
	};

	if (IN6_IS_ADDR_V4MAPPED(address))
		result.v4 = (struct sockaddr_in){ .sin_family = AF_INET,
						  .sin_port = htons(port),
						  .sin_addr = { address->s6_addr32[3] } };
	return result;
}

#define LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyz" TEXT_DIGITS "-_"
#define MAX_LABEL 63

static int parse_port(const char *text)
{
	if (text[strspn(text, TEXT_DIGITS)])
		return -ERANGE;

	const unsigned long port = strtoul(text, NULL, 10);
	return port >= 1 && port <= UINT16_MAX ? (int)port : -ERANGE;
}

static int parse_v6(const char *host, struct endpoint *ret_endpoint)
{
	struct in6_addr address;

	if (inet_pton(AF_INET6, host, &address) != 1)
		return -EINVAL;
	*ret_endpoint = endpoint_from_address(&address, 0);
	return 0;
}

/* The last label, or NULL if NAME is not made of labels. */
static const char *last_label(const char *name)
{
	for (;;) {
		const size_t length = strspn(name, LABEL_CHARACTERS);

		if (length == 0 || length > MAX_LABEL)
			return NULL;
		if (name[length] != '.')
			return name[length] ? NULL : name;
		name += length + 1;
	}
}

static int parse_name_or_v4(char *host, struct endpoint *ret_endpoint)
{
	struct in_addr v4;

	if (text_ends_with(host, "."))
		host[strlen(host) - 1] = '\0';

	const char *last = last_label(host);
	if (!last || strlen(host) > ENDPOINT_MAX_HOST)
		return -EINVAL;
	if (inet_aton(host, &v4)) {
		const struct in6_addr address = address_from_v4(v4);

		*ret_endpoint = endpoint_from_address(&address, 0);
		return 0;
	}
	if (!last[strspn(last, TEXT_DIGITS)])
		return -EINVAL; /* a faulty address, such as 10.0.0.256 */

	*ret_endpoint = (struct endpoint){ .numeric = false };
	text_copy(ret_endpoint->host, sizeof(ret_endpoint->host), host);
	return 0;
}

static int parse_host(char *host, struct endpoint *ret_endpoint)
{
	if (host[0] != '[' || !text_ends_with(host, "]"))
		return parse_name_or_v4(host, ret_endpoint);

	host[strlen(host) - 1] = '\0';
	return parse_v6(host + 1, ret_endpoint);
}

int endpoint_parse(const char *text, struct endpoint *ret_endpoint)
{
	char host[sizeof(struct endpoint_text) + 1] = ""; /* with room for a final dot */

	if (strlen(text) >= sizeof(host))
		return -EINVAL;
	for (size_t i = 0; text[i]; i++)
		host[i] = (char)tolower((unsigned char)text[i]);

	char *colon = strrchr(host, ':');
	if (!colon || strchr(colon, ']'))
		return parse_host(host, ret_endpoint);
	if (host[0] != '[' && colon != strchr(host, ':'))
		return parse_v6(host, ret_endpoint);

	*colon = '\0';
	const int r = parse_host(host, ret_endpoint);
	if (r < 0)
		return r;

	const int port = parse_port(colon + 1);
	if (port < 0)
		return port;
	ret_endpoint->port = (uint16_t)port;
	return 0;
}

struct endpoint endpoint_from_address(const struct in6_addr *address, uint16_t port)
{
	struct endpoint endpoint = { .port = port, .numeric = true, .address = *address };
	char v6[INET6_ADDRSTRLEN];

	if (IN6_IS_ADDR_V4MAPPED(address))
		inet_ntop(AF_INET, &address->s6_addr32[3], endpoint.host, sizeof(endpoint.host));
	else
		snprintf(endpoint.host, sizeof(endpoint.host), "[%s]",
			 inet_ntop(AF_INET6, address, v6, sizeof(v6)));
	return endpoint;
}

struct endpoint_text endpoint_format(const struct endpoint *endpoint)
{
	struct endpoint_text result;

	if (endpoint->port)
		snprintf(result.text, sizeof(result.text), "%s:%u", endpoint->host, endpoint->port);
	else
		text_copy(result.text, sizeof(result.text), endpoint->host);
	return result;
}

bool endpoint_is_localhost(const struct endpoint *endpoint)
{
	return text_equal(endpoint->host, "localhost");
}

bool endpoint_is_loopback(const struct endpoint *endpoint)
{
	if (endpoint->numeric)
		return address_is_loopback(&endpoint->address);
	return endpoint_is_localhost(endpoint);
}
