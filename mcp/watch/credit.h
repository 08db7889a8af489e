/* Names the agent behind each event, where the guard knows it. */
#pragma once

#include "control/following.h"
#include "mcp/watch/events.h"

/* EVENTS are all that happened from SINCE_NS on. A failure leaves them without names. */
void credit_agents(struct following *following, struct events *events, int64_t since_ns);
