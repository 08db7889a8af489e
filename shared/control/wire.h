/*
 * The control protocol: one JSON object a packet, on a SOCK_SEQPACKET socket that only its owner
 * can reach. A request names its "op", and gets one reply, which has "errno" if it failed. Paths
 * travel in their escaped form. Both ends are the same program, so none of this is public.
 */
#pragma once

#include <sys/types.h>

#include "shared/base/json.h"

#define CONTROL_MAX_CONNECTIONS 64

int wire_listen(const char *socket_path);
int wire_connect(const char *socket_path);

/* The process at the other end, or -EPERM if it is another user's and we are not root. */
pid_t wire_peer(int connection);

int wire_send(int connection, const cJSON *message);

/* -ECONNRESET when the other end has gone. */
int wire_receive(int connection, cJSON **ret_message);
