/*
 * One thread accepts, and each connection has its own, so that none waits for another. Every wait
 * also watches one eventfd, which is how they all stop.
 */
#include "jail/net/proxy.h"

#include <stdatomic.h>
#include <sys/eventfd.h>

#include "jail/net/client.h"
#include "jail/net/doors.h"
#include "jail/net/namespace.h"
#include "jail/net/wait.h"
#include "shared/base/clock.h"
#include "shared/base/thread.h"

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
			     (struct patience){ proxy->gate.stop_fd, NO_DEADLINE });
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
	       wait_until_ready(-1, 0, patience_for(proxy->gate.stop_fd, SHORTAGE_PAUSE_NS)) !=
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
