#include "checks/core/pool.h"

#include <stdlib.h>
#include <string.h>
#include <tree_sitter/api.h>

#include "shared/base/macros.h"

#define CHUNK_BYTES (64 * KIB)

/* Sizes go in steps for this many classes, and then double. */
#define STEP_BYTES 8
#define STEPPED_CLASSES 32

struct pool_block {
	union {
		size_t class;		 /* while it is in use */
		struct pool_block *next; /* of a freed block, or a chunk */
	};
	char bytes[];
};

static _Thread_local struct pool *current;

/* tree-sitter checks no allocation: its own allocator aborts too. */
static void *insist(void *memory, size_t size)
{
	if (!memory && size > 0)
		abort();
	return memory;
}

static size_t size_of_class(size_t class)
{
	return STEP_BYTES * (class <= STEPPED_CLASSES
				     ? class
				     : (size_t)STEPPED_CLASSES << (class - STEPPED_CLASSES));
}

static size_t class_of_size(size_t size)
{
	size_t class = MIN((size + STEP_BYTES - 1) / STEP_BYTES, STEPPED_CLASSES);

	while (size_of_class(class) < size)
		class ++;
	return class;
}

static struct pool_block *block_of(void *bytes)
{
	return (struct pool_block *)bytes - 1;
}

static void *add_chunk(struct pool *pool, size_t size)
{
	struct pool_block *chunk = insist(malloc(sizeof(*chunk) + size), size);

	chunk->next = pool->chunks;
	pool->chunks = chunk;
	return chunk->bytes;
}

static void *carve(struct pool *pool, size_t size)
{
	if (size > CHUNK_BYTES / 8)
		return add_chunk(pool, size);
	if (size > pool->spare_bytes) {
		pool->spare = add_chunk(pool, CHUNK_BYTES);
		pool->spare_bytes = CHUNK_BYTES;
	}
	pool->spare += size;
	pool->spare_bytes -= size;
	return pool->spare - size;
}

static void *allocate(size_t size)
{
	if (!current)
		return insist(malloc(size), size);

	const size_t class = class_of_size(size);
	struct pool_block *block = current->freed[class];

	if (block)
		current->freed[class] = block->next;
	else
		block = carve(current, sizeof(*block) + size_of_class(class));
	block->class = class;
	return block->bytes;
}

static void *allocate_zeroed(size_t count, size_t size)
{
	return memset(allocate(count * size), 0, count * size);
}

static void release(void *bytes)
{
	if (!current || !bytes) {
		free(bytes);
		return;
	}

	struct pool_block *block = block_of(bytes);
	const size_t class = block->class;

	block->next = current->freed[class];
	current->freed[class] = block;
}

static void *resize(void *bytes, size_t size)
{
	if (!current)
		return insist(realloc(bytes, size), size);
	if (!bytes)
		return allocate(size);

	const size_t held = size_of_class(block_of(bytes)->class);
	if (size <= held)
		return bytes;

	void *larger = memcpy(allocate(size), bytes, held);

	release(bytes);
	return larger;
}

__attribute__((constructor)) static void install(void)
{
	ts_set_allocator(allocate, allocate_zeroed, resize, release);
}

void pool_enter(struct pool *pool)
{
	current = pool;
}

void pool_leave(void)
{
	current = NULL;
}

void pool_clear(struct pool *pool)
{
	for (struct pool_block *chunk = pool->chunks, *next; chunk; chunk = next) {
		next = chunk->next;
		free(chunk);
	}
	*pool = (struct pool){ 0 };
}
