/* The threads of a server that want one path get it in the order in which they asked. */
#pragma once

#include <stdatomic.h>
#include <sys/queue.h>

struct turn {
	const char *path;
	TAILQ_ENTRY(turn) in_line;
};

/* Returns -ECANCELED once CANCELLED is set. Either way, turn_end must follow. */
int turn_await(struct turn *turn, const atomic_bool *cancelled);
void turn_end(struct turn *turn);
