/*
 * Blocks come in ranks of size, carved from chunks, and a freed one waits for the next of its rank.
 */
#include "checks/core/arena.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>

#include "shared/base/macros.h"

#define CHUNK_BYTES (64 * KIB)

/* Sizes go in steps for this many ranks, and then double. */
#define STEP_BYTES 8
#define STEPPED_RANKS 32

/* To AddressSanitizer, only the bytes that were asked for are usable: the header is a red zone. */
struct arena_block {
	union {
		size_t rank;		  /* while it is in use */
		struct arena_block *next; /* of a freed block, or a chunk */
	};
	char bytes[];
};

static _Thread_local struct arena *current;

/* tree-sitter checks no allocation: its own allocator aborts too. */
static void *or_abort(void *memory, size_t size)
{
	if (!memory && size > 0)
		abort();
	return memory;
}

static size_t size_of_rank(size_t rank)
{
	return STEP_BYTES *
	       (rank <= STEPPED_RANKS ? rank : (size_t)STEPPED_RANKS << (rank - STEPPED_RANKS));
}

static size_t rank_of_size(size_t size)
{
	size_t rank = MIN((size + STEP_BYTES - 1) / STEP_BYTES, STEPPED_RANKS);

	while (size_of_rank(rank) < size)
		rank++;
	return rank;
}

static struct arena_block *block_of(void *bytes)
{
	return (struct arena_block *)bytes - 1;
}

static void *add_chunk(struct arena *arena, size_t size)
{
	struct arena_block *chunk = or_abort(malloc(sizeof(*chunk) + size), size);

	ASAN_POISON_MEMORY_REGION(chunk->bytes, size);
	chunk->next = arena->chunks;
	arena->chunks = chunk;
	return chunk->bytes;
}

static void *carve(struct arena *arena, size_t size)
{
	if (size > CHUNK_BYTES / 8)
		return add_chunk(arena, size);
	if (size > arena->spare_bytes) {
		arena->spare = add_chunk(arena, CHUNK_BYTES);
		arena->spare_bytes = CHUNK_BYTES;
	}
	arena->spare += size;
	arena->spare_bytes -= size;
	return arena->spare - size;
}

__attribute__((no_sanitize_address)) void *arena_malloc(size_t size)
{
	if (!current)
		return or_abort(malloc(size), size);

	const size_t rank = rank_of_size(size);
	struct arena_block *block = current->freed[rank];

	if (block)
		current->freed[rank] = block->next;
	else
		block = carve(current, sizeof(*block) + size_of_rank(rank));
	block->rank = rank;
	ASAN_UNPOISON_MEMORY_REGION(block->bytes, size);
	return block->bytes;
}

void *arena_calloc(size_t count, size_t size)
{
	return memset(arena_malloc(count * size), 0, count * size);
}

__attribute__((no_sanitize_address)) void arena_free(void *bytes)
{
	if (!current || !bytes) {
		free(bytes);
		return;
	}

	struct arena_block *block = block_of(bytes);
	const size_t rank = block->rank;

	ASAN_POISON_MEMORY_REGION(bytes, size_of_rank(rank));
	block->next = current->freed[rank];
	current->freed[rank] = block;
}

__attribute__((no_sanitize_address)) void *arena_realloc(void *bytes, size_t size)
{
	if (!current)
		return or_abort(realloc(bytes, size), size);
	if (!bytes)
		return arena_malloc(size);

	const size_t held = size_of_rank(block_of(bytes)->rank);
	ASAN_UNPOISON_MEMORY_REGION(bytes, held);
	if (size <= held) {
		ASAN_POISON_MEMORY_REGION((char *)bytes + size, held - size);
		return bytes;
	}

	void *larger = memcpy(arena_malloc(size), bytes, held);

	arena_free(bytes);
	return larger;
}

void arena_enter(struct arena *arena)
{
	current = arena;
}

void arena_leave(void)
{
	current = NULL;
}

void arena_clear(struct arena *arena)
{
	for (struct arena_block *chunk = arena->chunks, *next; chunk; chunk = next) {
		next = chunk->next;
		free(chunk);
	}
	*arena = (struct arena){ 0 };
}
