/* Names the agent behind each event, where the guard knows it. */
#pragma once

#include "control/watch_client.h"
#include "mcp/watch/events.h"

/* EVENTS are all that happened from SINCE_NS on. A failure leaves them without names. */
void credit_agents(struct watch_client *following, struct events *events, int64_t since_ns);
