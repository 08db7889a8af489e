/*
 * Events are applied to the mirror in their order, so its paths are those of the past, while a
 * folder can only be opened in the present. So a folder that appears or moves is merely doubted,
 * and is settled once the events have run out: opened through a parent that is still the one being
 * watched, then watched, then listed. If the name has changed hands meanwhile, that parent has an
 * event on its way, which doubts the folder again.
 */
#pragma once

#include <pthread.h>

#include "fuse/feed/backlog.h"
#include "fuse/feed/feed.h"
#include "fuse/feed/mirror.h"

struct feed {
	int root_fd;
	bool (*may_enter)(const char *folder, void *context);
	void *context;

	pthread_mutex_t membership; /* held while the thread may start or stop; taken first */
	pthread_t thread;
	int wake_fd;

	pthread_mutex_t lock;
	const struct feed_subscriber *subscribers[FEED_MAX_SUBSCRIBERS];
	audience everyone;
	struct mirror mirror;
	struct branches doubted;
	struct backlog *backlog;
	unsigned drains;
};

/* announce.c */
void announce(const struct feed *feed, audience listeners, const struct feed_event *event);
void announce_item(const struct feed *feed, const struct item *item, struct feed_event event);
void announce_blindness(struct feed *feed, struct branch *branch, int cause);

/* FEED_DELETED for all that is in a folder, the deepest first. */
void announce_emptying(const struct feed *feed, const struct branch *branch, bool carried);

/* Announces a move that the mirror has made, and asks who wants the folders in their new place. */
void announce_move(struct feed *feed, struct item *item, const char *old_path,
		   audience old_listeners, bool replaces);

/* Those among CANDIDATES who want what is in the folder. */
audience audience_of(const struct feed *feed, const struct branch *branch, audience candidates);

/* settle.c */

/* Opens the folder that is being watched, or fails with -ESTALE. */
int branch_open(const struct feed *feed, const struct branch *branch, int flags);

/* Adds a name that the mirror lacks, or else declares PARENT blind and returns NULL. */
struct item *settle_name(struct feed *feed, struct branch *parent, const char *name,
			 bool is_folder);

/* Works off the doubted folders. Those that are on the move stay doubted. */
void settle_folders(struct feed *feed, bool announcing);

/* Asks ASKED again whether they want the folders below BRANCH. */
void settle_audiences(struct feed *feed, struct branch *branch, audience asked);

/* intake.c */

/* Applies what inotify has queued by now, and tells whether there was anything. */
bool intake_drain(struct feed *feed);
