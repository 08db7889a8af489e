/*
 * The memory of one parse. A tree is a small block for every four bytes of code or so. From a pool
 * they lie side by side, which makes walking quicker, and go all at once, unvisited.
 *
 * Between pool_enter and pool_leave, all that tree-sitter allocates on this thread is the pool's.
 * It must not free there what it allocated elsewhere, nor the other way round.
 */
#pragma once

#include <stddef.h>

#define POOL_CLASSES 96

/* It starts zeroed. */
struct pool {
	struct pool_block *chunks;
	char *spare; /* the rest of the latest chunk */
	size_t spare_bytes;
	struct pool_block *freed[POOL_CLASSES];
};

void pool_enter(struct pool *pool);
void pool_leave(void);
void pool_clear(struct pool *pool);
