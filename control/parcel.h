/*
 * What goes along with a control message that its packet cannot hold. The message announces it, and
 * it follows in packets of its own. A guard takes bytes, but never a descriptor.
 */
#pragma once

#include "shared/json/json.h"

struct parcel {
	char *text; /* may be NULL */
	int fd;	    /* may be negative */
};

#define PARCEL_EMPTY ((struct parcel){ .fd = -EBADF })

void parcel_clear(struct parcel *parcel);
#define auto_parcel scoped(parcel_clear)

/* Sends MESSAGE, to which the announcement is added, and then TEXT and FD if they are there. */
int parcel_send(int connection, cJSON *message, const char *text, int fd);

/* Receives the text that MESSAGE announces, if any. -EMSGSIZE past MAX_BYTES. */
int parcel_receive_text(int connection, const cJSON *message, size_t max_bytes,
			struct parcel *parcel);

/* After that, the descriptor, if any. */
int parcel_receive_fd(int connection, const cJSON *message, struct parcel *parcel);
