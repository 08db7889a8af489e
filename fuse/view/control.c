#include "fuse/view/control.h"

#include <sys/socket.h>

#include "fuse/view/answers.h"

static void *converse(void *context)
{
	struct connection *connection = context;

	for (int r = 0; r == 0;) {
		auto_json cJSON *request = NULL;
		auto_json cJSON *reply = NULL;

		r = wire_receive(connection->fd, &request);
		if (r == 0)
			reply = answer_request(connection, request);
		r = reply ? wire_send(connection->fd, reply) : -ECONNRESET;
	}
	answer_departure(connection);
	shutdown(connection->fd, SHUT_RDWR);
	connection->finished = true;
	return NULL;
}

static void dismiss(struct connection *connection)
{
	shutdown(connection->fd, SHUT_RDWR);
	pthread_join(connection->thread, NULL);
	close(connection->fd);
	connection->watcher = NULL;
}

static struct connection *free_place(struct control *control)
{
	struct connection *place = NULL;

	for (size_t i = 0; i < CONTROL_MAX_CONNECTIONS; i++) {
		struct connection *connection = &control->connections[i];

		if (connection->watcher && connection->finished)
			dismiss(connection);
		if (!connection->watcher)
			place = place ?: connection;
	}
	return place;
}

void control_accept(struct control *control, struct watcher *watcher)
{
	auto_close int fd = accept4(control->listen_fd, NULL, NULL, SOCK_CLOEXEC);
	const pid_t peer = fd < 0 ? -EBADF : wire_peer(fd);
	struct connection *connection = peer < 0 ? NULL : free_place(control);
	if (!connection)
		return;

	*connection = (struct connection){ .watcher = watcher, .fd = fd, .peer = peer };
	if (pthread_create(&connection->thread, NULL, converse, connection) == 0)
		take_fd(&fd);
	else
		connection->watcher = NULL;
}

void control_stop(struct control *control)
{
	for (size_t i = 0; i < CONTROL_MAX_CONNECTIONS; i++)
		if (control->connections[i].watcher)
			dismiss(&control->connections[i]);
}
