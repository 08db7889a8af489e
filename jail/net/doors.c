/*
 * Programs are told to reach loopback directly, so that the jail's own servers work, and many
 * (database clients, all of Go) would do so anyway. An allowed port of our loopback therefore has
 * to appear on the jail's.
 */
#include "jail/net/doors.h"

#include <fcntl.h>

#include "jail/net/address.h"
#include "jail/net/namespace.h"
#include "jail/net/proxy.h"

#define DOORS_PER_ENTRY 2 /* localhost has two addresses */

static int listen_at(int fd, const union socket_address *address)
{
	if (bind(fd, &address->any, sizeof(*address)) < 0)
		return last_error();
	return checked(listen(fd, SOMAXCONN));
}

int proxy_listen(void)
{
	const struct in6_addr loopback =
		address_from_v4((struct in_addr){ htonl(INADDR_LOOPBACK) });
	const union socket_address address = address_to_socket(&loopback, PROXY_PORT);

	auto_close int fd = checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
	if (fd < 0)
		return fd;

	const int r = listen_at(fd, &address);
	return r < 0 ? r : take_fd(&fd);
}

static int doors_add(struct doors *doors, struct door door)
{
	doors->items[doors->count++] = door;
	return checked(fcntl(door.listener, F_SETFL, O_NONBLOCK));
}

static bool doors_have(const struct doors *doors, const struct in6_addr *address, uint16_t port)
{
	for (const struct door *door = doors->items; door < doors->items + doors->count; door++)
		if (door->forward && door->forward->port == port &&
		    IN6_ARE_ADDR_EQUAL(&door->address, address))
			return true;
	return false;
}

static int forward_address(struct doors *doors, const struct in6_addr *address,
			   const struct endpoint *target)
{
	const union socket_address inside = address_to_socket(address, target->port);

	if (doors_have(doors, address, target->port))
		return 0;

	auto_close int fd = namespace_socket(doors->items[0].listener, inside.any.sa_family);
	if (fd < 0)
		return fd;

	const int r = listen_at(fd, &inside);
	return r < 0 ? r : doors_add(doors, (struct door){ take_fd(&fd), target, *address });
}

static int forward(struct doors *doors, const struct endpoint *target)
{
	if (target->numeric)
		return forward_address(doors, &target->address, target);

	const struct addresses both = addresses_of_localhost();
	for (size_t i = 0; i < both.count; i++) {
		const int r = forward_address(doors, &both.items[i], target);
		const bool lacks_v6 = i > 0 && (r == -EAFNOSUPPORT || r == -EADDRNOTAVAIL);

		if (r < 0 && !lacks_v6)
			return r;
	}
	return 0;
}

int doors_open(struct doors *doors, int listener, const struct allowlist *allowlist,
	       struct error *error)
{
	auto_close int own = listener;

	doors->items = calloc(1 + DOORS_PER_ENTRY * allowlist->count, sizeof(*doors->items));
	int r = doors->items ? doors_add(doors, (struct door){ .listener = take_fd(&own) })
			     : -ENOMEM;
	if (r < 0)
		return error_wrap(error, r, "cannot start the proxy");

	for (size_t i = 0; i < allowlist->count; i++) {
		const struct allowed *entry = &allowlist->entries[i];
		const struct endpoint *target = &entry->endpoint;

		if (entry->subdomains || !target->port || !endpoint_is_loopback(target))
			continue;
		r = forward(doors, target);
		if (r < 0)
			return error_wrap(error, r,
					  "--allow-net %s: cannot open that port in the jail",
					  endpoint_format(target).text);
	}
	return 0;
}

void doors_close(struct doors *doors)
{
	for (size_t i = 0; i < doors->count; i++)
		close(doors->items[i].listener);
	free(doors->items);
}
