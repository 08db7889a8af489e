#include "launcher/relay/port.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "jail/net/address.h"
#include "jail/net/relay.h"
#include "jail/net/wait.h"
#include "launcher/relay/bodies.h"
#include "launcher/relay/calls.h"
#include "shared/base/clock.h"
#include "shared/text/log.h"

#define START_NS (30 * NS_PER_SECOND)
#define RETRY_NS (50 * NS_PER_MS)
#define SHORTAGE_PAUSE_MS 100

struct visit {
	struct port *port;
	const struct jail *jail;
	int client;
	pthread_t thread;
	bool is_joinable;
	atomic_bool is_busy;
};

struct port {
	uint16_t number;
	struct logbook *logbook;
	int listener;
	int stop_fd;
	struct visit visits[PORT_MAX_CONNECTIONS];
};

static int listen_on_loopback(uint16_t number)
{
	const struct in6_addr loopback =
		address_from_v4((struct in_addr){ htonl(INADDR_LOOPBACK) });
	const union socket_address address = address_to_socket(&loopback, number);
	auto_close int fd = checked(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));

	if (fd < 0)
		return fd;
	return checked(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)))
		       ?: checked(bind(fd, &address.any, sizeof(address)))
		       ?: checked(listen(fd, SOMAXCONN))
		       ?: take_fd(&fd);
}

int port_open(uint16_t number, struct logbook *logbook, struct port **ret_port, struct error *error)
{
	auto_port struct port *port = calloc(1, sizeof(*port));
	if (!port)
		return error_wrap(error, -ENOMEM, "cannot open port %u", number);

	port->number = number;
	port->logbook = logbook;
	port->stop_fd = checked(eventfd(0, EFD_CLOEXEC));
	port->listener = port->stop_fd < 0 ? port->stop_fd : listen_on_loopback(number);
	if (port->listener < 0)
		return error_wrap(error, port->listener, "cannot listen on 127.0.0.1:%u", number);

	*ret_port = take_ptr(&port);
	return 0;
}

int port_fd(const struct port *port)
{
	return port->listener;
}

static int connect_inside(const struct visit *visit, const struct in6_addr *host)
{
	const union socket_address address = address_to_socket(host, visit->port->number);
	auto_close int fd = jail_socket(visit->jail, address.any.sa_family);

	if (fd < 0)
		return fd;
	/* A server that accepts nothing must not keep this thread for long. */
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ .tv_sec = 1 },
		   sizeof(struct timeval));
	return checked(connect(fd, &address.any, sizeof(address)))
		       ?: checked(fcntl(fd, F_SETFL, O_NONBLOCK))
		       ?: take_fd(&fd);
}

/* "localhost" may have given the server either of its addresses. */
static int reach_server(const struct visit *visit)
{
	const struct addresses both = addresses_of_localhost();
	const int64_t deadline_ns = clock_monotonic_ns() + START_NS;
	int fd = -ECONNREFUSED;

	do {
		for (size_t i = 0; fd < 0 && i < both.count; i++)
			fd = connect_inside(visit, &both.items[i]);
	} while (fd < 0 && clock_monotonic_ns() < deadline_ns &&
		 wait_until_ready(-1, 0, deadline_after(visit->port->stop_fd, RETRY_NS)) !=
			 -ECANCELED);
	return fd;
}

static int watch(void *context, const char *bytes, size_t length)
{
	const int r = bodies_feed(context, bytes, length);

	if (r < 0)
		log_line("a connection was cut, as the audit cannot record its calls: %s",
			 r == -EPROTO ? "they must be uncompressed, and in HTTP/1" : strerror(-r));
	return r;
}

/* Sessions choose their ids alike, so an answer counts only on the connection of its call. */
static void converse(const struct visit *visit, int client, int server)
{
	struct open_calls calls;
	struct bodies requests = { .scan = &calls.from_client, .are_requests = true };
	struct bodies responses = { .scan = &calls.from_server, .requests = &requests };

	open_calls_init(&calls, visit->port->logbook);
	relay_run(&(struct relay){
		.client = client,
		.server = server,
		.stop_fd = visit->port->stop_fd,
		.opening = "",
		.client_bytes = HTTP_UNCOUNTED,
		.watch = watch,
		.client_context = &requests,
		.server_context = &responses,
	});
	open_calls_forget(&calls);
}

static void *serve_visit(void *argument)
{
	struct visit *visit = argument;
	auto_close const int client = visit->client;
	char address[sizeof("127.0.0.1:65535")];

	snprintf(address, sizeof(address), "127.0.0.1:%u", visit->port->number);

	auto_close const int server =
		logbook_accept(visit->port->logbook, address) ?: reach_server(visit);

	if (server >= 0)
		converse(visit, client, server);
	visit->is_busy = false;
	return NULL;
}

static void join_visit(struct visit *visit)
{
	if (visit->is_joinable)
		pthread_join(visit->thread, NULL);
	visit->is_joinable = false;
}

void port_accept(struct port *port, const struct jail *jail)
{
	auto_close int client =
		checked(accept4(port->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
	struct visit *visit = port->visits;

	/* The client stays queued then, and trying again at once would spin. */
	if (client == -EMFILE || client == -ENFILE)
		poll(NULL, 0, SHORTAGE_PAUSE_MS);
	while (visit < port->visits + PORT_MAX_CONNECTIONS && visit->is_busy)
		visit++;
	if (client < 0 || visit == port->visits + PORT_MAX_CONNECTIONS)
		return;

	join_visit(visit);
	visit->port = port;
	visit->jail = jail;
	visit->client = client;
	visit->is_busy = true;
	visit->is_joinable = pthread_create(&visit->thread, NULL, serve_visit, visit) == 0;
	if (visit->is_joinable)
		take_fd(&client);
	else
		visit->is_busy = false;
}

void port_close(struct port *port)
{
	eventfd_write(port->stop_fd, 1);
	for (size_t i = 0; i < PORT_MAX_CONNECTIONS; i++)
		join_visit(&port->visits[i]);
	close_scoped(&port->listener);
	close_scoped(&port->stop_fd);
	free(port);
}
