/*
 * How a waiting call learns of a change. Each wait has a wake-up: a FIFO whose name says what it
 * waits for. Whoever makes such a change writes to it, and removes it.
 *
 * Both happen under the store's write lock: a wake-up is registered in the transaction that found
 * nothing, and signalled in the one that makes the change. So either the first saw the change or
 * the second sees the FIFO, and no death can come between a commit and its signal. The call that
 * wakes needs the same lock to look again, so it cannot look too early.
 *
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

/* In a signal, the first NULL or WAKEUP_ANY stands for anything, as does what follows it. */
struct wakeup_topic {
	const char *project;
	enum wakeup_kind kind;
	const char *key; /* an agent or a resource */
};

/* Returns the descriptor to wait on. -EBUSY if OWNER has far more than it can be waiting for. */
int wakeups_register(int folder_fd, const struct wakeup_topic *topic, const char *owner);

void wakeups_signal(int folder_fd, const struct wakeup_topic *topic);

/* Removes those that nobody waits on any more. Needs the write lock too. */
void wakeups_sweep(int folder_fd);
