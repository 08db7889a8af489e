/*
 * The memory of one parse. A tree is a small block for every four bytes of code or so. In an arena
 * they lie side by side, which makes walking quicker, and go all at once, unvisited.
 *
 * Without it, `wardfs check` takes 13% more CPU time on 250 files of Python's standard library.
 * All but the bytes in use are poisoned for AddressSanitizer, as they would be with malloc.
 *
 * Between arena_enter and arena_leave, all that tree-sitter allocates on this thread is the
 * arena's. It must not free there what it allocated elsewhere, nor the other way round.
 */
#pragma once

#include <stddef.h>

#define ARENA_RANKS 96

/* It starts zeroed. */
struct arena {
	struct arena_block *chunks;
	char *spare; /* the rest of the latest chunk */
	size_t spare_bytes;
	struct arena_block *freed[ARENA_RANKS];
};

void arena_enter(struct arena *arena);
void arena_leave(void);
void arena_clear(struct arena *arena);

/* tree-sitter's allocator. Outside an arena these are the C library's. They abort on failure. */
void *arena_malloc(size_t size);
void *arena_calloc(size_t count, size_t size);
void *arena_realloc(void *bytes, size_t size);
void arena_free(void *bytes);
