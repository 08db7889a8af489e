#include "fuse/control/listener.h"

#include <sys/socket.h>

#include "fuse/control/answers.h"

#define MAX_ATTACHMENT_BYTES MIB

static int serve_request(struct connection *connection)
{
	const struct attachment *to_send = &connection->to_send;
	auto_json cJSON *request = NULL;

	const int r =
		wire_receive(connection->fd, &request)
			?: attachment_receive_text(connection->fd, request, MAX_ATTACHMENT_BYTES,
						   &connection->received);
	if (r < 0)
		return r;

	auto_json cJSON *reply = answer_request(connection, request);
	if (!reply)
		return -ENOMEM;
	if (json_member(request, "unheeded"))
		return 0;
	return attachment_send(connection->fd, reply, to_send->text, to_send->fd);
}

static void *converse(void *context)
{
	struct connection *connection = context;

	connection->received = connection->to_send = ATTACHMENT_EMPTY;
	for (int r = 0; r == 0;) {
		r = serve_request(connection);
		attachment_clear(&connection->received);
		attachment_clear(&connection->to_send);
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

static struct connection *free_place(struct listener *listener)
{
	struct connection *place = NULL;

	for (size_t i = 0; i < CONTROL_MAX_CONNECTIONS; i++) {
		struct connection *connection = &listener->connections[i];

		if (connection->watcher && connection->finished)
			dismiss(connection);
		if (!connection->watcher)
			place = place ?: connection;
	}
	return place;
}

void listener_accept(struct listener *listener, struct watcher *watcher)
{
	auto_close int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC);
	const pid_t peer = fd < 0 ? -EBADF : wire_peer(fd);
	struct connection *connection = peer < 0 ? NULL : free_place(listener);
	if (!connection)
		return;

	*connection = (struct connection){
		.watcher = watcher, .fd = fd, .peer = peer, .of_agent = listener->for_agent
	};
	if (pthread_create(&connection->thread, NULL, converse, connection) == 0)
		take_fd(&fd);
	else
		connection->watcher = NULL;
}

void listener_stop(struct listener *listener)
{
	for (size_t i = 0; i < CONTROL_MAX_CONNECTIONS; i++)
		if (listener->connections[i].watcher)
			dismiss(&listener->connections[i]);
	close_scoped(&listener->fd);
}
