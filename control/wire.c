/* The control socket, its packets and their attachments. */
#include "control/wire.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "shared/base/channel.h"
#include "shared/fs/file.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define MAX_MESSAGE_BYTES (128 * KIB)
#define PIECE_BYTES (64 * KIB) /* of an attached text */

#define KEY_TEXT_BYTES "parcel"
#define KEY_DESCRIPTOR "descriptor"
#define KEY_NOTIFICATION "ring"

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
	if (attach(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return last_error();
	return take_fd(&fd);
}

int wire_listen(const char *socket_path)
{
	auto_close int fd = open_socket(socket_path, bind);
	if (fd < 0)
		return fd;
	if (listen(fd, CONTROL_MAX_CONNECTIONS) < 0)
		return last_error();
	return take_fd(&fd);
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

static int send_packet(int connection, const cJSON *message)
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

int wire_notify(int connection)
{
	static const char packet[] = "{\"" KEY_NOTIFICATION "\":true}";

	if (send(connection, packet, strlen(packet), MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
		return last_error();
	return 0;
}

bool wire_is_notification(const cJSON *message)
{
	return json_member(message, KEY_NOTIFICATION);
}

void attachment_clear(struct attachment *attachment)
{
	free(attachment->text);
	close_scoped(&attachment->fd);
	*attachment = ATTACHMENT_EMPTY;
}

int wire_send(int connection, cJSON *message, const char *text, int fd)
{
	const size_t length = text ? strlen(text) : 0;

	if ((text && !cJSON_AddNumberToObject(message, KEY_TEXT_BYTES, (double)length)) ||
	    (fd >= 0 && !cJSON_AddTrueToObject(message, KEY_DESCRIPTOR)))
		return -ENOMEM;

	int r = send_packet(connection, message);
	for (size_t done = 0; r == 0 && done < length; done += PIECE_BYTES)
		r = channel_send(connection, text + done, MIN(length - done, PIECE_BYTES), -EBADF);
	if (r == 0 && fd >= 0)
		r = channel_send(connection, "", 1, fd);
	return r == -EPIPE ? -ECONNRESET : r;
}

/* With no room for descriptors, the kernel drops any that were sent. */
static int receive_piece(int connection, char *piece, size_t size)
{
	const ssize_t got = TEMP_FAILURE_RETRY(read(connection, piece, size));

	if (got <= 0)
		return got == 0 ? -ECONNRESET : last_error();
	return (size_t)got == size && !memchr(piece, '\0', size) ? 0 : -EBADMSG;
}

int attachment_receive_text(int connection, const cJSON *message, size_t max_bytes,
			    struct attachment *attachment)
{
	const cJSON *announced = json_member(message, KEY_TEXT_BYTES);

	if (!cJSON_IsNumber(announced))
		return 0;
	if (announced->valueint < 0 || (size_t)announced->valueint > max_bytes)
		return -EMSGSIZE;

	const size_t length = (size_t)announced->valueint;
	int r = 0;

	attachment->text = calloc(1, length + 1);
	if (!attachment->text)
		return -ENOMEM;
	for (size_t done = 0; r == 0 && done < length; done += PIECE_BYTES)
		r = receive_piece(connection, attachment->text + done,
				  MIN(length - done, PIECE_BYTES));
	return r;
}

int attachment_receive_fd(int connection, const cJSON *message, struct attachment *attachment)
{
	char ignored;

	if (!json_member(message, KEY_DESCRIPTOR))
		return 0;

	const int r = channel_receive(connection, &ignored, 1, &attachment->fd);
	if (r != 0)
		return r;
	return MIN(attachment->fd, 0);
}
