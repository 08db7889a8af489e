/*
 * Boils a burst of news about files down to its net effect. It follows each file from name to name,
 * so that every way of saving one (in place, through a new file, or past a backup) is one
 * modification. A file that only came and went is still told of.
 */
#pragma once

#include "mcp/watch/events.h"
#include "shared/fs/path_map.h"

#define BURST_MAX_NAMES 50000

struct burst {
	struct path_map slots;
	TAILQ_HEAD(, slot) order; /* by when each name was last filled or emptied */
};

void burst_init(struct burst *burst);
void burst_release(struct burst *burst);

/*
 * Adds the events that NEWS settles to EVENTS: one about a folder or a gap ends the burst, which
 * keeps each event true where it stands.
 */
void burst_take(struct burst *burst, const struct watch_event *watch_event, struct events *events);

void burst_end(struct burst *burst, struct events *events);
