/* Messages of a fixed size between our own processes, on a SOCK_SEQPACKET socket. */
#pragma once

#include <stddef.h>

/* PASSED_FD goes along unless it is negative. */
int channel_send(int channel, const void *message, size_t size, int passed_fd);

/* RET_FD may be NULL, and is negative if none came. -ECONNRESET when the other end has gone. */
int channel_receive(int channel, void *ret_message, size_t size, int *ret_fd);
