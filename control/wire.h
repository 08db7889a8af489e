/*
 * How control messages travel: one JSON object a packet, on a SOCK_SEQPACKET socket that only its
 * owner can reach. protocol.h says what they hold.
 */
#pragma once

#include <sys/types.h>

#include "shared/json/json.h"

#define CONTROL_MAX_CONNECTIONS 64

/* What a message can hold of rows, as wire_row_bytes counts them. */
#define WIRE_MAX_ROWS_BYTES (120 * KIB)

/* The most that a row of one path and a few short members can take. */
static inline size_t wire_row_bytes(const char *path)
{
	return 5 * strlen(path) + 128;
}

int wire_listen(const char *socket_path);
int wire_connect(const char *socket_path);

/* The process at the other end, or -EPERM if it is another user's and we are not root. */
pid_t wire_peer(int connection);

/* -ECONNRESET when the other end has gone. */
int wire_receive(int connection, cJSON **ret_message);

/* The one message that a guard sends unasked (see watch_client.h). It never waits for room. */
int wire_notify(int connection);
bool wire_is_notification(const cJSON *message);

/*
 * What goes along with a message that its packet cannot hold. The message announces it, and it
 * follows in packets of its own. A guard takes text, but never a descriptor.
 */
struct attachment {
	char *text; /* may be NULL */
	int fd;	    /* may be negative */
};

#define ATTACHMENT_EMPTY ((struct attachment){ .fd = -EBADF })

void attachment_clear(struct attachment *attachment);
#define auto_attachment scoped(attachment_clear)

/* Sends MESSAGE, and then TEXT and FD if they are there, which it is made to announce. */
int wire_send(int connection, cJSON *message, const char *text, int fd);

/* Receives the text that MESSAGE announces, if any. -EMSGSIZE past MAX_BYTES. */
int attachment_receive_text(int connection, const cJSON *message, size_t max_bytes,
			    struct attachment *attachment);

/* After that, the descriptor, if any. */
int attachment_receive_fd(int connection, const cJSON *message, struct attachment *attachment);
