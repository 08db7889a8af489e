/* Inotify's events, read ahead so that the two halves of a rename can be taken as one. */
#pragma once

#include <stdbool.h>
#include <sys/inotify.h>

#include "shared/base/macros.h"

struct backlog {
	size_t at; /* the current event */
	size_t end;
	_Alignas(struct inotify_event) char bytes[64 * KIB];
};

/*
 * Adds what is queued on a non-blocking descriptor, as far as there is room, and tells whether
 * anything was. Pointers to events do not outlast this.
 */
bool backlog_fill(struct backlog *backlog, int inotify_fd);

/* NULL when all that was read has been passed. */
struct inotify_event *backlog_current(struct backlog *backlog);

/* Returns the size of the event that it has passed. */
size_t backlog_pass(struct backlog *backlog);

/* Both are about the events not yet passed, whether they have been read or are still queued. */
size_t backlog_count_bytes(const struct backlog *backlog, int inotify_fd);
void backlog_discard(struct backlog *backlog, int inotify_fd);

/*
 * Looks for the IN_MOVED_TO of the current event, an IN_MOVED_FROM. Returns false if too little
 * has been read to tell, or to hold the rest of what may be an exchange.
 */
bool backlog_find_arrival(struct backlog *backlog, struct inotify_event **ret_arrival);
