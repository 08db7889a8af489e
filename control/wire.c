#include "control/wire.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define MAX_MESSAGE_BYTES (128 * KIB)

typedef int socket_call(int fd, __CONST_SOCKADDR_ARG address, socklen_t length);

/* An address holds 107 bytes, so the socket's folder is named by a descriptor. */
static int open_socket(const char *socket_path, socket_call *attach)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	char folder[PATH_MAX];

	text_copy(folder, sizeof(folder), socket_path);
	path_pop(folder);
	auto_close const int folder_fd = checked(open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC));
	if (folder_fd < 0)
		return folder_fd;
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/%s", file_path_of(folder_fd).text,
		 path_name(socket_path));

	auto_close int fd = checked(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
	if (fd < 0)
		return fd;
	return checked(attach(fd, (const struct sockaddr *)&address, sizeof(address)))
		       ?: take_fd(&fd);
}

int wire_listen(const char *socket_path)
{
	auto_close int fd = open_socket(socket_path, bind);

	return fd < 0 ? fd : checked(listen(fd, CONTROL_MAX_CONNECTIONS)) ?: take_fd(&fd);
}

int wire_connect(const char *socket_path)
{
	return open_socket(socket_path, connect);
}

pid_t wire_peer(int connection)
{
	struct ucred peer;
	socklen_t length = sizeof(peer);

	if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &length) < 0)
		return last_error();
	return peer.uid == geteuid() || geteuid() == 0 ? peer.pid : -EPERM;
}

int wire_send(int connection, const cJSON *message)
{
	auto_free char *text = cJSON_PrintUnformatted(message);
	if (!text)
		return -ENOMEM;
	if (strlen(text) > MAX_MESSAGE_BYTES)
		return -EMSGSIZE;

	if (TEMP_FAILURE_RETRY(send(connection, text, strlen(text), MSG_NOSIGNAL)) < 0)
		return errno == EPIPE ? -ECONNRESET : last_error();
	return 0;
}

int wire_receive(int connection, cJSON **ret_message)
{
	char text[MAX_MESSAGE_BYTES];
	struct error ignored;

	const ssize_t length = TEMP_FAILURE_RETRY(recv(connection, text, sizeof(text), MSG_TRUNC));
	if (length <= 0)
		return length == 0 ? -ECONNRESET : last_error();
	if ((size_t)length > sizeof(text))
		return -EMSGSIZE;
	return json_parse(text, (size_t)length, ret_message, &ignored);
}

int wire_result(const cJSON *reply)
{
	const cJSON *failure = json_member(reply, "errno");

	return cJSON_IsNumber(failure) ? -failure->valueint : 0;
}

int wire_ring(int connection)
{
	static const char ring[] = "{\"ring\":true}";

	return send(connection, ring, strlen(ring), MSG_NOSIGNAL | MSG_DONTWAIT) < 0 ? last_error()
										     : 0;
}

bool wire_is_ring(const cJSON *message)
{
	return json_member(message, "ring");
}
