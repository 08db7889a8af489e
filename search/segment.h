/*
 * A segment says, for each key, which of up to 1024 files have it. It never changes once made.
 *
 * It is stored as chunks of about a kilobyte, each for a range of keys, so a query reads little.
 * A chunk is a checksum (8 bytes), its first key (2), and then for each key that some file has:
 *   - the gap from the key before;
 *   - a length, and that many bytes of gaps between slots; or 0, and a bitmap of the slots.
 * A gap is a sum of bytes that ends at the first one below 255. Numbers are in the host's order.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "search/reader.h"
#include "search/trigrams.h"

#define SEGMENT_SLOTS 1024
#define SEGMENT_WORDS (SEGMENT_SLOTS / 32)

/* A segment is full when it has no slot left, or this much text. */
#define SEGMENT_TEXT_BYTES ((int64_t)(32 * MIB))

/* Every file but a binary one has this key. */
#define KEY_OF_TEXT 0

struct slots {
	uint32_t words[SEGMENT_WORDS];
};

static inline bool slots_have(const struct slots *slots, unsigned slot)
{
	return slots->words[slot / 32] >> slot % 32 & 1;
}

struct chunk {
	uint16_t last_key;
	uint32_t size;
	const uint8_t *bytes;
};

/* Zeroed, it is empty. */
struct segment {
	uint32_t *planes[SEGMENT_WORDS]; /* each has a word of slots for every key */
	unsigned count;

	struct chunk *chunks; /* once sealed */
	size_t chunk_count;
};

/* Reads a file into the next slot, and returns that. */
int segment_add(struct segment *segment, struct text_reader *reader);

/* Turns the planes into chunks. */
int segment_seal(struct segment *segment);

void segment_release(struct segment *segment);
#define auto_segment scoped(segment_release)

/* -EBADMSG if the chunk is damaged, or is not the one for KEY. */
int chunk_find(const struct chunk *chunk, uint16_t key, struct slots *ret_slots);

/* Quick, and meant for accidents only. */
uint64_t segment_checksum(const void *bytes, size_t size, uint64_t seed);
