/* The proxy's listening sockets, the variables that name them, and the threads that serve them. */
#include "jail/net/proxy.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "jail/net/address.h"
#include "jail/net/allowlist.h"
#include "jail/net/client.h"
#include "jail/net/wait.h"
#include "shared/base/clock.h"
#include "shared/base/error.h"
#include "shared/base/scope.h"
#include "shared/base/thread.h"
#include "shared/fs/namespace.h"
#include "shared/text/text.h"

struct door {
	int listener;			/* non-blocking */
	const struct endpoint *forward; /* NULL for the proxy's own */
	struct in6_addr address;	/* in the jail, if forwarded */
};

struct doors {
	struct door *items;
	size_t count;
};

/*
 * Programs are told to reach loopback directly, so that the jail's own servers work, and many
 * (database clients, all of Go) would do so anyway. An allowed port of our loopback therefore has
 * to appear on the jail's.
 */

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

/* Takes over LISTENER, the proxy's, and opens the others beside it. Close DOORS even on failure. */
static int doors_open(struct doors *doors, int listener, const struct allowlist *allowlist,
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

static void doors_close(struct doors *doors)
{
	for (size_t i = 0; i < doors->count; i++)
		close(doors->items[i].listener);
	free(doors->items);
}

/* The variables that point the jail's programs at the proxy. */

/* How programs name the jail's own loopback, and how an allowlist spells each. */
static const struct {
	const char *direct;
	const char *host;
} loopbacks[] = {
	{ "localhost", "localhost" },
	{ "127.0.0.1", "127.0.0.1" },
	{ "::1,[::1]", "[::1]" },
	{ "0.0.0.0", "0.0.0.0" },
};

/* Then no port can be forwarded, and the proxy is the only way there. */
static bool is_allowed_on_every_port(const struct allowlist *allowlist, const char *host)
{
	for (size_t i = 0; i < allowlist->count; i++) {
		const struct allowed *entry = &allowlist->entries[i];

		if (!entry->subdomains && !entry->endpoint.port &&
		    text_equal(entry->endpoint.host, host))
			return true;
	}
	return false;
}

static void list_direct_hosts(const struct allowlist *allowlist, char *list, size_t size)
{
	size_t length = 0;

	list[0] = '\0';
	for (size_t i = 0; i < COUNT_OF(loopbacks); i++)
		if (!is_allowed_on_every_port(allowlist, loopbacks[i].host))
			length += (size_t)snprintf(list + length, size - length, "%s%s",
						   length ? "," : "", loopbacks[i].direct);
}

void proxy_variables(const struct allowlist *allowlist,
		     struct proxy_variable ret_variables[static PROXY_VARIABLE_COUNT])
{
	char url[sizeof(ret_variables->value)];
	char direct[sizeof(ret_variables->value)];
	const struct {
		const char *name;
		const char *value;
	} variables[PROXY_VARIABLE_COUNT] = {
		{ "http_proxy", url },	       { "HTTP_PROXY", url },
		{ "https_proxy", url },	       { "HTTPS_PROXY", url },
		{ "all_proxy", url },	       { "ALL_PROXY", url },
		{ "no_proxy", direct },	       { "NO_PROXY", direct },
		{ "NODE_USE_ENV_PROXY", "1" }, /* without it, Node ignores the others */
	};

	snprintf(url, sizeof(url), "http://127.0.0.1:%d", PROXY_PORT);
	list_direct_hosts(allowlist, direct, sizeof(direct));
	for (size_t i = 0; i < PROXY_VARIABLE_COUNT; i++) {
		ret_variables[i].name = variables[i].name;
		text_copy(ret_variables[i].value, sizeof(ret_variables[i].value),
			  variables[i].value);
	}
}

#define SHORTAGE_PAUSE_NS (100 * NS_PER_MS)

/* The acceptor's, except while it is busy. */
struct slot {
	struct gate *gate;
	const struct door *door;
	int client;
	pthread_t thread;
	bool joinable;
	atomic_bool busy;
};

struct proxy {
	struct gate gate;
	struct doors doors;
	struct pollfd *watched; /* the doors, and room for the stop */
	pthread_t acceptor;
	bool accepting;
	struct slot slots[PROXY_MAX_CONNECTIONS];
};

static void *slot_serve(void *argument)
{
	struct slot *slot = argument;
	auto_close const int client = slot->client;

	if (slot->door->forward)
		client_serve_forwarded(slot->gate, client, slot->door->forward);
	else
		client_serve_http(slot->gate, client);
	slot->busy = false;
	return NULL;
}

static void slot_join(struct slot *slot)
{
	if (slot->joinable)
		pthread_join(slot->thread, NULL);
	slot->joinable = false;
}

static struct slot *find_free_slot(struct proxy *proxy)
{
	for (size_t i = 0; i < COUNT_OF(proxy->slots); i++)
		if (!proxy->slots[i].busy)
			return &proxy->slots[i];
	return NULL;
}

/* If true, a thread has taken CLIENT over. */
static bool hand_over(struct proxy *proxy, const struct door *door, int client)
{
	struct slot *slot = find_free_slot(proxy);

	if (!slot)
		return false;
	slot_join(slot);
	slot->gate = &proxy->gate;
	slot->door = door;
	slot->client = client;
	slot->busy = true;
	slot->joinable = pthread_create(&slot->thread, NULL, slot_serve, slot) == 0;
	if (!slot->joinable)
		slot->busy = false;
	return slot->joinable;
}

static int accept_at(struct proxy *proxy, const struct door *door)
{
	const int client =
		checked(accept4(door->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));

	if (client < 0)
		return client == -EAGAIN || client == -ECONNABORTED ? 0 : client;
	if (hand_over(proxy, door, client))
		return 0;
	if (!door->forward)
		client_turn_away(client);
	close(client);
	return 0;
}

static int accept_next(struct proxy *proxy)
{
	const struct doors *doors = &proxy->doors;

	for (size_t i = 0; i < doors->count; i++)
		proxy->watched[i] =
			(struct pollfd){ .fd = doors->items[i].listener, .events = POLLIN };

	int r = wait_for_any(proxy->watched, doors->count,
			     (struct deadline){ proxy->gate.stop_fd, NO_DEADLINE });
	for (size_t i = 0; i < doors->count && r == 0; i++)
		if (proxy->watched[i].revents)
			r = accept_at(proxy, &doors->items[i]);
	return r;
}

static void *accept_until_stopped(void *argument)
{
	struct proxy *proxy = argument;

	/* Short of descriptors or memory, the client stays queued; trying at once would spin. */
	while (accept_next(proxy) == 0 ||
	       wait_until_ready(-1, 0, deadline_after(proxy->gate.stop_fd, SHORTAGE_PAUSE_NS)) !=
		       -ECANCELED)
		continue;
	return NULL;
}

static int start_accepting(struct proxy *proxy)
{
	proxy->gate.stop_fd = checked(eventfd(0, EFD_CLOEXEC));
	if (proxy->gate.stop_fd < 0)
		return proxy->gate.stop_fd;
	proxy->watched = calloc(proxy->doors.count + 1, sizeof(*proxy->watched));
	if (!proxy->watched)
		return -ENOMEM;

	const int r = thread_start_masked(&proxy->acceptor, accept_until_stopped, proxy);
	proxy->accepting = r == 0;
	return r;
}

int proxy_start(int listener, const struct proxy_options *options, struct proxy **ret_proxy,
		struct error *error)
{
	auto_close int own = listener;
	auto_proxy struct proxy *proxy = calloc(1, sizeof(*proxy));

	if (!proxy)
		return error_wrap(error, -ENOMEM, "cannot start the proxy");
	proxy->gate = (struct gate){ *options, PTHREAD_MUTEX_INITIALIZER, -EBADF };

	int r = doors_open(&proxy->doors, take_fd(&own), options->allowlist, error);
	if (r < 0)
		return r;
	r = start_accepting(proxy);
	if (r < 0)
		return error_wrap(error, r, "cannot start the proxy");

	*ret_proxy = take_ptr(&proxy);
	return 0;
}

int proxy_socket_inside(const struct proxy *proxy, int family)
{
	return namespace_socket(proxy->doors.items[0].listener, family);
}

void proxy_stop(struct proxy *proxy)
{
	if (proxy->accepting) {
		eventfd_write(proxy->gate.stop_fd, 1);
		pthread_join(proxy->acceptor, NULL);
	}
	for (size_t i = 0; i < COUNT_OF(proxy->slots); i++)
		slot_join(&proxy->slots[i]);
	doors_close(&proxy->doors);
	close_scoped(&proxy->gate.stop_fd);
	free(proxy->watched);
	free(proxy);
}
