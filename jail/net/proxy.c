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

struct proxy_listener {
	int fd;				/* non-blocking */
	const struct endpoint *forward; /* NULL for the proxy's own */
	struct in6_addr address;	/* in the jail, if forwarded */
};

struct proxy_listeners {
	struct proxy_listener *items;
	size_t count;
};

/*
 * Programs are told to reach loopback directly, so that the jail's own servers work, and many
 * (database clients, all of Go) would do so anyway. An allowed port of our loopback therefore has
 * to appear on the jail's.
 */

#define LISTENERS_PER_ENTRY 2 /* localhost has two addresses */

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

static int listeners_add(struct proxy_listeners *listeners, struct proxy_listener listener)
{
	listeners->items[listeners->count++] = listener;
	return checked(fcntl(listener.fd, F_SETFL, O_NONBLOCK));
}

static bool listeners_have(const struct proxy_listeners *listeners, const struct in6_addr *address,
			   uint16_t port)
{
	for (const struct proxy_listener *listener = listeners->items;
	     listener < listeners->items + listeners->count; listener++)
		if (listener->forward && listener->forward->port == port &&
		    IN6_ARE_ADDR_EQUAL(&listener->address, address))
			return true;
	return false;
}

static int forward_address(struct proxy_listeners *listeners, const struct in6_addr *address,
			   const struct endpoint *target)
{
	const union socket_address inside = address_to_socket(address, target->port);

	if (listeners_have(listeners, address, target->port))
		return 0;

	auto_close int fd = namespace_socket(listeners->items[0].fd, inside.any.sa_family);
	if (fd < 0)
		return fd;

	const int r = listen_at(fd, &inside);
	if (r < 0)
		return r;
	return listeners_add(listeners, (struct proxy_listener){ take_fd(&fd), target, *address });
}

static int forward(struct proxy_listeners *listeners, const struct endpoint *target)
{
	if (target->numeric)
		return forward_address(listeners, &target->address, target);

	const struct addresses both = addresses_of_localhost();
	for (size_t i = 0; i < both.count; i++) {
		const int r = forward_address(listeners, &both.items[i], target);
		const bool lacks_v6 = i > 0 && (r == -EAFNOSUPPORT || r == -EADDRNOTAVAIL);

		if (r < 0 && !lacks_v6)
			return r;
	}
	return 0;
}

/*
 * Takes over FD, the proxy's own socket, and opens the forwarded ports beside it. Close LISTENERS
 * even on failure.
 */
static int listeners_open(struct proxy_listeners *listeners, int fd,
			  const struct allowlist *allowlist, struct error *error)
{
	auto_close int own = fd;

	listeners->items =
		calloc(1 + LISTENERS_PER_ENTRY * allowlist->count, sizeof(*listeners->items));
	if (!listeners->items)
		return error_wrap(error, -ENOMEM, "cannot start the proxy");

	int r = listeners_add(listeners, (struct proxy_listener){ .fd = take_fd(&own) });
	if (r < 0)
		return error_wrap(error, r, "cannot start the proxy");

	for (size_t i = 0; i < allowlist->count; i++) {
		const struct allowlist_entry *entry = &allowlist->entries[i];
		const struct endpoint *target = &entry->endpoint;

		if (entry->subdomains || !target->port || !endpoint_is_loopback(target))
			continue;
		r = forward(listeners, target);
		if (r < 0)
			return error_wrap(error, r,
					  "--allow-net %s: cannot open that port in the jail",
					  endpoint_format(target).text);
	}
	return 0;
}

static void listeners_close(struct proxy_listeners *listeners)
{
	for (size_t i = 0; i < listeners->count; i++)
		close(listeners->items[i].fd);
	free(listeners->items);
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

/* For such a host no port can be forwarded, so the proxy is the only way there. */
static bool is_allowed_on_every_port(const struct allowlist *allowlist, const char *host)
{
	for (size_t i = 0; i < allowlist->count; i++) {
		const struct allowlist_entry *entry = &allowlist->entries[i];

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

/* A connection and its thread. Only the acceptor touches a slot, except while it is busy. */
struct connection_slot {
	struct proxy_shared *shared;
	const struct proxy_listener *listener;
	int client;
	pthread_t thread;
	bool joinable;
	atomic_bool busy;
};

struct proxy {
	struct proxy_shared shared;
	struct proxy_listeners listeners;
	struct pollfd *watched; /* the listeners, and room for the stop descriptor */
	pthread_t acceptor;
	bool accepting;
	struct connection_slot slots[PROXY_MAX_CONNECTIONS];
};

static void *slot_serve(void *argument)
{
	struct connection_slot *slot = argument;
	auto_close const int client = slot->client;

	if (slot->listener->forward)
		client_serve_forwarded(slot->shared, client, slot->listener->forward);
	else
		client_serve_http(slot->shared, client);
	slot->busy = false;
	return NULL;
}

static void slot_join(struct connection_slot *slot)
{
	if (slot->joinable)
		pthread_join(slot->thread, NULL);
	slot->joinable = false;
}

static struct connection_slot *find_free_slot(struct proxy *proxy)
{
	for (size_t i = 0; i < COUNT_OF(proxy->slots); i++)
		if (!proxy->slots[i].busy)
			return &proxy->slots[i];
	return NULL;
}

/* Starts a thread for CLIENT. If this returns true, the thread owns the socket. */
static bool hand_over(struct proxy *proxy, const struct proxy_listener *listener, int client)
{
	struct connection_slot *slot = find_free_slot(proxy);

	if (!slot)
		return false;
	slot_join(slot);
	slot->shared = &proxy->shared;
	slot->listener = listener;
	slot->client = client;
	slot->busy = true;
	slot->joinable = pthread_create(&slot->thread, NULL, slot_serve, slot) == 0;
	if (!slot->joinable)
		slot->busy = false;
	return slot->joinable;
}

static int accept_at(struct proxy *proxy, const struct proxy_listener *listener)
{
	const int client = checked(accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));

	if (client < 0)
		return client == -EAGAIN || client == -ECONNABORTED ? 0 : client;
	if (hand_over(proxy, listener, client))
		return 0;
	if (!listener->forward)
		client_turn_away(client);
	close(client);
	return 0;
}

static int accept_next(struct proxy *proxy)
{
	const struct proxy_listeners *listeners = &proxy->listeners;

	for (size_t i = 0; i < listeners->count; i++)
		proxy->watched[i] =
			(struct pollfd){ .fd = listeners->items[i].fd, .events = POLLIN };

	int r = wait_for_any(proxy->watched, listeners->count,
			     (struct deadline){ proxy->shared.stop_fd, NO_DEADLINE });
	for (size_t i = 0; i < listeners->count && r == 0; i++)
		if (proxy->watched[i].revents)
			r = accept_at(proxy, &listeners->items[i]);
	return r;
}

static void *accept_until_stopped(void *argument)
{
	struct proxy *proxy = argument;

	/* Short of descriptors or memory, the client stays queued; trying at once would spin. */
	while (accept_next(proxy) == 0 ||
	       wait_until_ready(-1, 0, deadline_after(proxy->shared.stop_fd, SHORTAGE_PAUSE_NS)) !=
		       -ECANCELED)
		continue;
	return NULL;
}

static int start_accepting(struct proxy *proxy)
{
	proxy->shared.stop_fd = checked(eventfd(0, EFD_CLOEXEC));
	if (proxy->shared.stop_fd < 0)
		return proxy->shared.stop_fd;
	proxy->watched = calloc(proxy->listeners.count + 1, sizeof(*proxy->watched));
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
	proxy->shared = (struct proxy_shared){ *options, PTHREAD_MUTEX_INITIALIZER, -EBADF };

	int r = listeners_open(&proxy->listeners, take_fd(&own), options->allowlist, error);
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
	return namespace_socket(proxy->listeners.items[0].fd, family);
}

void proxy_stop(struct proxy *proxy)
{
	if (proxy->accepting) {
		eventfd_write(proxy->shared.stop_fd, 1);
		pthread_join(proxy->acceptor, NULL);
	}
	for (size_t i = 0; i < COUNT_OF(proxy->slots); i++)
		slot_join(&proxy->slots[i]);
	listeners_close(&proxy->listeners);
	close_scoped(&proxy->shared.stop_fd);
	free(proxy->watched);
	free(proxy);
}
