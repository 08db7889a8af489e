/* Each connection to the port has a thread, which relays it and records its tool calls. */
#include "launcher/server/port.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "jail/net/address.h"
#include "jail/net/relay.h"
#include "jail/net/wait.h"
#include "launcher/server/calls.h"
#include "launcher/server/http_framing.h"
#include "shared/base/clock.h"
#include "shared/text/log.h"

#define START_NS (30 * NS_PER_SECOND)
#define RETRY_NS (50 * NS_PER_MS)
#define SHORTAGE_PAUSE_MS 100

struct port_connection {
	struct port *port;
	const struct jail *jail;
	int client;
	pthread_t thread;
	bool is_joinable;
	atomic_bool is_busy;
};

struct port {
	uint16_t number;
	struct launch_audit *audit;
	int listener;
	int stop_fd;
	struct port_connection connections[PORT_MAX_CONNECTIONS];
};

static int listen_on_loopback(uint16_t number)
{
	const struct in6_addr loopback =
		address_from_v4((struct in_addr){ htonl(INADDR_LOOPBACK) });
	const union socket_address address = address_to_socket(&loopback, number);
	auto_close int fd = checked(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));

	if (fd < 0)
		return fd;
	if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, &address.any, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0)
		return last_error();
	return take_fd(&fd);
}

int port_open(uint16_t number, struct launch_audit *audit, struct port **ret_port,
	      struct error *error)
{
	auto_port struct port *port = calloc(1, sizeof(*port));
	if (!port)
		return error_wrap(error, -ENOMEM, "cannot open port %u", number);

	port->number = number;
	port->audit = audit;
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

static int connect_inside(const struct port_connection *connection, const struct in6_addr *host)
{
	const union socket_address address = address_to_socket(host, connection->port->number);
	auto_close int fd = jail_socket(connection->jail, address.any.sa_family);

	if (fd < 0)
		return fd;
	/* A server that accepts nothing must not keep this thread for long. */
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ .tv_sec = 1 },
		   sizeof(struct timeval));
	if (connect(fd, &address.any, sizeof(address)) < 0 || fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
		return last_error();
	return take_fd(&fd);
}

/* "localhost" may have given the server either of its addresses. */
static int reach_server(const struct port_connection *connection)
{
	const struct addresses both = addresses_of_localhost();
	const int64_t deadline_ns = clock_monotonic_ns() + START_NS;
	int fd = -ECONNREFUSED;

	do {
		for (size_t i = 0; fd < 0 && i < both.count; i++)
			fd = connect_inside(connection, &both.items[i]);
	} while (fd < 0 && clock_monotonic_ns() < deadline_ns &&
		 wait_until_ready(-1, 0, deadline_after(connection->port->stop_fd, RETRY_NS)) !=
			 -ECANCELED);
	return fd;
}

static int watch(void *context, const char *bytes, size_t length)
{
	const int r = http_framing_feed(context, bytes, length);

	if (r < 0)
		log_line("a connection was cut, as the audit cannot record its calls: %s",
			 r == -EPROTO ? "they must be uncompressed, and in HTTP/1" : strerror(-r));
	return r;
}

/* Sessions choose their ids alike, so an answer counts only on the connection of its call. */
static void relay_connection(const struct port_connection *connection, int client, int server)
{
	struct open_calls calls;
	struct http_framing requests = { .scan = &calls.from_client, .are_requests = true };
	struct http_framing responses = { .scan = &calls.from_server, .requests = &requests };

	open_calls_init(&calls, connection->port->audit);
	relay_run(&(struct relay){
		.client = client,
		.server = server,
		.stop_fd = connection->port->stop_fd,
		.opening = "",
		.client_bytes = HTTP_UNCOUNTED,
		.watch = watch,
		.client_context = &requests,
		.server_context = &responses,
	});
	open_calls_forget(&calls);
}

static void *serve_connection(void *argument)
{
	struct port_connection *connection = argument;
	auto_close const int client = connection->client;
	char address[sizeof("127.0.0.1:65535")];

	snprintf(address, sizeof(address), "127.0.0.1:%u", connection->port->number);

	if (launch_audit_accept(connection->port->audit, address) == 0) {
		auto_close const int server = reach_server(connection);

		if (server >= 0)
			relay_connection(connection, client, server);
	}
	connection->is_busy = false;
	return NULL;
}

static void join_connection(struct port_connection *connection)
{
	if (connection->is_joinable)
		pthread_join(connection->thread, NULL);
	connection->is_joinable = false;
}

void port_accept(struct port *port, const struct jail *jail)
{
	auto_close int client =
		checked(accept4(port->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
	struct port_connection *connection = port->connections;

	/* The client stays queued then, and trying again at once would spin. */
	if (client == -EMFILE || client == -ENFILE)
		poll(NULL, 0, SHORTAGE_PAUSE_MS);
	while (connection < port->connections + PORT_MAX_CONNECTIONS && connection->is_busy)
		connection++;
	if (client < 0 || connection == port->connections + PORT_MAX_CONNECTIONS)
		return;

	join_connection(connection);
	connection->port = port;
	connection->jail = jail;
	connection->client = client;
	connection->is_busy = true;
	connection->is_joinable =
		pthread_create(&connection->thread, NULL, serve_connection, connection) == 0;
	if (connection->is_joinable)
		take_fd(&client);
	else
		connection->is_busy = false;
}

void port_close(struct port *port)
{
	eventfd_write(port->stop_fd, 1);
	for (size_t i = 0; i < PORT_MAX_CONNECTIONS; i++)
		join_connection(&port->connections[i]);
	close_scoped(&port->listener);
	close_scoped(&port->stop_fd);
	free(port);
}
