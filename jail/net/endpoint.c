#include "jail/net/endpoint.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "jail/net/address.h"
#include "shared/text/text.h"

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
