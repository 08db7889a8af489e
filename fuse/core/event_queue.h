/*
 * Changes from outside that programs which watch the view have yet to hear of. The watcher fills
 * the queue, and the replayer (event_replayer.h) empties it.
 *
 * An entry stands for a name and collects all its events, so a file that is saved often takes one.
 * The view's own changes have raised their events already. Inotify cannot say whose an event is, so
 * requests count the names that they make and remove, and each count cancels one event.
 *
 * Guarded by guard->lock. In a view that nobody can watch, none of this does anything.
 */
#pragma once

#include <sys/inotify.h>

#include "fuse/core/nodes.h"
#include "shared/fs/path_map.h"

/* Past this, the events of a folder become one event on that folder. */
#define MAX_QUEUED_EVENTS 65536

#define EVENTS_OF_NEW_FILE (IN_CREATE | IN_MODIFY | IN_CLOSE_WRITE)

struct outside_event {
	struct path_key key;
	TAILQ_ENTRY(outside_event) in_order;
	struct node *node; /* held: the folder of NAME, or with "" for a name the subject itself */
	const char *name;
	uint32_t mask;	 /* as in inotify, but for moves; IN_ISDIR says what was deleted */
	uint32_t cookie; /* the same in both ends of a folder's move; else 0 */
	int64_t due_ns;
};

struct event_queue {
	bool is_enabled;
	int wake_fd; /* the watcher's */
	struct path_map by_name;
	TAILQ_HEAD(, outside_event) in_order;
	struct path_map own_changes; /* since the watcher's last round */
	bool has_warned;
	size_t contents_announced;   /* of new folders, since it was last idle */
	struct node *private_folder; /* the replayer's; NULL until that first looks it up */

	/* The one that is being replayed, to which nothing more is added. NODE is NULL for none. */
	struct {
		struct node *node;
		char name[NAME_MAX + 1];
		uint32_t mask;
		uint32_t cookie;
		bool may_delete; /* a lookup has given the replayer something to delete */
	} current;
};

void event_queue_enable(struct event_queue *queue, int wake_fd);
void event_queue_release(struct event_queue *queue);

/* A request has made or removed NAME. */
void event_queue_count_own(struct event_queue *queue, const struct node *folder, const char *name);

/* Uses up one such count, if one is left. */
bool event_queue_take_own(struct event_queue *queue, const struct node *folder, const char *name);

/* Whether there was any, used up or not. */
bool event_queue_had_own(const struct event_queue *queue, const struct node *folder,
			 const char *name);
void event_queue_end_round(struct event_queue *queue);

/* DUE_NS may be 0. Entries leave in the order of their arrival, and none before it is due. */
void event_queue_add(struct event_queue *queue, struct node *folder, const char *name,
		     uint32_t mask, int64_t due_ns);

/* Marks the entry of NAME, if it has one, as an end of the move with inotify's COOKIE. */
void event_queue_note_move(struct event_queue *queue, const struct node *folder, const char *name,
			   uint32_t cookie);

/* The other end of the current entry's move, if that comes next; or NULL. */
struct outside_event *event_queue_find_arrival(const struct event_queue *queue);

/* NODE has lost a name through a change from outside, and may itself be watched. */
void event_queue_add_loss(struct event_queue *queue, struct node *node);

bool event_queue_has(const struct event_queue *queue, const struct node *folder, const char *name);
bool event_queue_is_current(const struct event_queue *queue, const struct node *folder,
			    const char *name);

/* Makes the oldest entry the current one. False if none is due. */
bool event_queue_begin(struct event_queue *queue, int64_t now_ns);
void event_queue_finish(struct event_queue *queue, struct nodes *nodes);

static inline bool event_queue_is_idle(const struct event_queue *queue)
{
	return queue->by_name.count == 0 && !queue->current.node;
}
