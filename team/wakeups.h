/*
 * How a waiting call learns of a change. Each wait has a bell: a FIFO whose name says what it waits
 * for. Whoever makes such a change writes to it, and removes it.
 *
 * Bells are hung and rung under the store's write lock: hung in the transaction that found nothing,
 * rung in the one that makes the change. So either the first saw the change, or the second sees the
 * bell, and no death can come between a commit and its ring. Who wakes needs that lock to look.
 * The descriptor is safe to hand into a jail: unlike a socket or a folder, it leads nowhere.
 */
#pragma once

enum wakeup_kind {
	WAKEUP_NONE,
	WAKEUP_ANY,
	WAKEUP_PROJECT,
	WAKEUP_INBOX,
	WAKEUP_RESOURCE,
};

/* To a ringer, the first NULL or WAKEUP_ANY stands for anything, as does what follows it. */
struct wakeup_topic {
	const char *project;
	enum wakeup_kind kind;
	const char *key; /* an agent or a resource */
};

/* Returns the descriptor to wait on. -EBUSY if OWNER has far more than it can be waiting for. */
int wakeups_hang(int folder_fd, const struct wakeup_topic *topic, const char *owner);

void wakeups_ring(int folder_fd, const struct wakeup_topic *topic);

/* Removes those that nobody waits on any more. Needs the write lock too. */
void wakeups_sweep(int folder_fd);
