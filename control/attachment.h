/*
 * What goes along with a control message that its packet cannot hold. The message announces it, and
 * it follows in packets of its own. A guard takes bytes, but never a descriptor.
 */
#pragma once

#include "shared/json/json.h"

struct attachment {
	char *text; /* may be NULL */
	int fd;	    /* may be negative */
};

#define ATTACHMENT_EMPTY ((struct attachment){ .fd = -EBADF })

void attachment_clear(struct attachment *attachment);
#define auto_attachment scoped(attachment_clear)

/* Sends MESSAGE, to which the announcement is added, and then TEXT and FD if they are there. */
int attachment_send(int connection, cJSON *message, const char *text, int fd);

/* Receives the text that MESSAGE announces, if any. -EMSGSIZE past MAX_BYTES. */
int attachment_receive_text(int connection, const cJSON *message, size_t max_bytes,
			    struct attachment *attachment);

/* After that, the descriptor, if any. */
int attachment_receive_fd(int connection, const cJSON *message, struct attachment *attachment);
