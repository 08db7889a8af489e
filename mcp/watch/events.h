/*
 * A watch's events, from their making to some time after they were fetched: a client that cancels a
 * fetch never sees its answer, even one that has been sent, so the last few can be taken back.
 */
#pragma once

#include <sys/queue.h>

#include "control/watch_event.h"
#include "mcp/rpc/id.h"

#define EVENTS_MAX 10000 /* not yet fetched; the rest becomes one gap */
#define EVENTS_FETCHES_KEPT 4

struct event {
	TAILQ_ENTRY(event) link;
	struct watch_event watch_event;
	char *agent;	/* in the escaped form, or NULL */
	uint64_t fetch; /* the number of the one that took it, or 0 */
	char texts[];
};

TAILQ_HEAD(event_list, event);

struct events {
	struct event_list list;
	size_t waiting;
	bool overflowed; /* a gap is due that there was no memory for */
	uint64_t fetches;
	struct rpc_id requests[EVENTS_FETCHES_KEPT]; /* of the latest fetches, by number */
};

void events_init(struct events *events);
void events_release(struct events *events);

void events_add(struct events *events, const struct watch_event *watch_event);

/* Moves all of FROM, of which nothing has been fetched, to the end of EVENTS. */
void events_absorb(struct events *events, struct events *from);

/* Marks the first COUNT that are waiting as fetched by REQUEST. */
void events_fetch(struct events *events, size_t count, const struct rpc_id *request);

/* Makes what REQUEST has fetched wait again. */
void events_take_back(struct events *events, const struct rpc_id *request);
