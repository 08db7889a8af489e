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

enum bell_kind {
	BELL_NONE,
	BELL_ANY,
	BELL_PROJECT,
	BELL_INBOX,
	BELL_RESOURCE,
};

/* To a ringer, the first NULL or BELL_ANY stands for anything, as does what follows it. */
struct bell_topic {
	const char *project;
	enum bell_kind kind;
	const char *key; /* an agent or a resource */
};

/* Returns the descriptor to wait on. -EBUSY if OWNER has far more than it can be waiting for. */
int bells_hang(int folder_fd, const struct bell_topic *topic, const char *owner);

void bells_ring(int folder_fd, const struct bell_topic *topic);

/* Removes those that nobody waits on any more. Needs the write lock too. */
void bells_sweep(int folder_fd);
