/* The events of one watch: their queue, the merging of bursts, and their agents. */
#pragma once

#include <sys/queue.h>

#include "control/watch_client.h"
#include "control/watch_event.h"
#include "mcp/protocol/rpc.h"
#include "shared/fs/path_map.h"

/*
 * A watch's events, from their making to some time after they were fetched: a client that cancels a
 * fetch never sees its answer, even one that has been sent, so the last few can be taken back.
 */

#define EVENTS_MAX 10000 /* not yet fetched; the rest becomes one gap */
#define EVENTS_FETCHES_KEPT 4

struct session_event {
	TAILQ_ENTRY(session_event) link;
	struct watch_event change;
	char *agent;	/* in the escaped form, or NULL */
	uint64_t fetch; /* the number of the one that took it, or 0 */
	char texts[];
};

TAILQ_HEAD(event_list, session_event);

struct watch_queue {
	struct event_list list;
	size_t waiting;
	bool overflowed; /* a gap is due that there was no memory for */
	uint64_t fetches;
	struct rpc_id requests[EVENTS_FETCHES_KEPT]; /* of the latest fetches, by number */
};

void events_init(struct watch_queue *events);
void events_release(struct watch_queue *events);

/* Moves all of FROM, of which nothing has been fetched, to the end of EVENTS. */
void events_absorb(struct watch_queue *events, struct watch_queue *from);

/* Marks the first COUNT that are waiting as fetched by REQUEST. */
void events_fetch(struct watch_queue *events, size_t count, const struct rpc_id *request);

/* Makes what REQUEST has fetched wait again. */
void events_take_back(struct watch_queue *events, const struct rpc_id *request);

/*
 * Merges a burst of the guard's events about files into their net effect. It follows each file from
 * name to name, so that every way of saving one (in place, through a new file, or past a backup) is
 * one modification. A file that only came and went is still reported.
 */

#define BURST_MAX_NAMES 50000

struct burst {
	struct path_map slots;
	TAILQ_HEAD(, burst_slot) order; /* by when each name was last filled or emptied */
};

void burst_init(struct burst *burst);
void burst_release(struct burst *burst);

/*
 * Merges an event into the burst. One about a folder or a gap ends the burst, whose result goes to
 * EVENTS, so that each event is true at its place in the order.
 */
void burst_take(struct burst *burst, const struct watch_event *change, struct watch_queue *events);

void burst_end(struct burst *burst, struct watch_queue *events);

/* Names the agent behind each event, where the guard knows it. */

/* EVENTS are all that happened from SINCE_NS on. A failure leaves them without names. */
void events_name_agents(struct watch_client *client, struct watch_queue *events, int64_t since_ns);
