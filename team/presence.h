/*
 * Who is alive, as the kernel knows it. Whoever lives holds a shared lock on one byte of an empty
 * file, so no time-out or clean-up stands between a death and the truth.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct presence {
	int holding_fd;
	int looking_fd; /* a lock does not show through the descriptor that holds it */
};

#define PRESENCE_CLOSED ((struct presence){ -EBADF, -EBADF })

/* PRESENCE is to be closed even after a failure. */
int presence_open(struct presence *presence, int folder_fd);
void presence_close(struct presence *presence);

int presence_hold(const struct presence *presence, int64_t byte);
void presence_drop(const struct presence *presence, int64_t byte);
bool presence_is_held(const struct presence *presence, int64_t byte);

/* Returns a descriptor that holds BYTE until it is closed, whatever becomes of PRESENCE. */
int presence_hold_apart(const struct presence *presence, int64_t byte);
