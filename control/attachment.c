#include "control/attachment.h"

#include "control/wire.h"
#include "shared/base/channel.h"

#define PIECE_BYTES (64 * KIB)

void attachment_clear(struct attachment *attachment)
{
	free(attachment->text);
	close_scoped(&attachment->fd);
	*attachment = ATTACHMENT_EMPTY;
}

int attachment_send(int connection, cJSON *message, const char *text, int fd)
{
	const size_t length = text ? strlen(text) : 0;

	if ((text && !cJSON_AddNumberToObject(message, "parcel", (double)length)) ||
	    (fd >= 0 && !cJSON_AddTrueToObject(message, "descriptor")))
		return -ENOMEM;

	int r = wire_send(connection, message);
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
	const cJSON *announced = json_member(message, "parcel");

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

	if (!json_member(message, "descriptor"))
		return 0;
	return channel_receive(connection, &ignored, 1, &attachment->fd) ?: MIN(attachment->fd, 0);
}
