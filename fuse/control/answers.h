/* What the guard answers on the control socket (see control/client.h). */
#pragma once

#include "fuse/control/listener.h"

/* NULL when out of memory. */
cJSON *answer_request(struct connection *connection, const cJSON *request);

/* The other end has gone, perhaps in the middle of a call. */
void answer_departure(struct connection *connection);
