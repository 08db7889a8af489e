/* Builds a segment of the index from files, and looks up keys in its stored chunks. */
#include "search/segment.h"

#include <string.h>

#include "shared/base/array.h"
#include "shared/base/error.h"

#define CHUNK_BYTES 900 /* four fit in a page of SQLite's */
#define HEADER_BYTES (sizeof(uint64_t) + sizeof(uint16_t))
#define GAP_GOES_ON 255
#define MAX_ENTRY_BYTES (KEY_COUNT / GAP_GOES_ON + 2 + SEGMENT_SLOTS)

/* A little more than is needed, so that one key's words do not share a set of the CPU's cache. */
#define PLANE_WORDS (KEY_COUNT + 16)

uint64_t segment_checksum(const void *bytes, size_t size, uint64_t seed)
{
	uint64_t sum = seed ^ (uint64_t)size << 32;

	for (size_t at = 0; at < size; at += sizeof(sum)) {
		uint64_t word = 0;

		if (size - at >= sizeof(word))
			memcpy(&word, (const char *)bytes + at, sizeof(word));
		else
			memcpy(&word, (const char *)bytes + at, size - at);
		sum = (sum ^ word) * UINT64_C(0x9e3779b97f4a7c15);
		sum ^= sum >> 29;
	}
	return sum;
}

int segment_add(struct segment *segment, struct text_reader *reader)
{
	const unsigned slot = segment->count;
	const uint32_t bit = UINT32_C(1) << slot % 32;
	uint32_t **plane = &segment->planes[slot / 32];
	struct block block;
	int r;

	if (!*plane && !(*plane = calloc(PLANE_WORDS, sizeof(**plane))))
		return -ENOMEM;

	segment->count++;
	while ((r = reader_next(reader, 0, &block)) > 0)
		trigrams_mark(block.start, block.end, *plane, bit);

	(*plane)[KEY_OF_TEXT] &= ~bit;
	if (r == 0)
		(*plane)[KEY_OF_TEXT] |= bit;
	return r == 0 || r == -EILSEQ ? (int)slot : r;
}

static uint8_t *put_gap(uint8_t *at, unsigned gap)
{
	for (; gap >= GAP_GOES_ON; gap -= GAP_GOES_ON)
		*at++ = GAP_GOES_ON;
	*at++ = (uint8_t)gap;
	return at;
}

static unsigned take_gap(const uint8_t **cursor, const uint8_t *end)
{
	unsigned gap = 0;

	while (*cursor < end) {
		const uint8_t part = *(*cursor)++;

		gap += part;
		if (part != GAP_GOES_ON)
			break;
	}
	return gap;
}

static uint8_t *put_slots(uint8_t *start, const struct slots *slots, unsigned word_count)
{
	uint8_t *at = start + 1;
	unsigned last = 0;

	for (unsigned i = 0; i < word_count; i++) {
		for (uint32_t word = slots->words[i]; word; word &= word - 1) {
			const unsigned slot = 32 * i + (unsigned)__builtin_ctz(word);

			at = put_gap(at, slot - last);
			last = slot;
		}
		if ((size_t)(at - start) > sizeof(*slots)) {
			*start = 0;
			return mempcpy(start + 1, slots, sizeof(*slots));
		}
	}
	*start = (uint8_t)(at - start - 1);
	return at;
}

static int add_chunk(struct segment *segment, uint8_t *bytes, size_t size, uint16_t first_key,
		     uint16_t last_key)
{
	uint64_t sum;

	memcpy(bytes + sizeof(sum), &first_key, sizeof(first_key));
	sum = segment_checksum(bytes + sizeof(sum), size - sizeof(sum), last_key);
	memcpy(bytes, &sum, sizeof(sum));

	if (!ARRAY_MAKE_ROOM(segment->chunks, segment->chunk_count))
		return -ENOMEM;

	uint8_t *copy = malloc(size);
	if (!copy)
		return -ENOMEM;
	segment->chunks[segment->chunk_count++] =
		(struct chunk){ last_key, (uint32_t)size, memcpy(copy, bytes, size) };
	return 0;
}

int segment_seal(struct segment *segment)
{
	const unsigned word_count = (segment->count + 31) / 32;
	uint8_t bytes[CHUNK_BYTES + MAX_ENTRY_BYTES];
	uint8_t *at = bytes + HEADER_BYTES;
	struct slots slots = { 0 };
	unsigned first_key = 0;
	unsigned previous = 0;

	for (unsigned key = 0; key < KEY_COUNT; key++) {
		uint32_t any = 0;

		for (unsigned i = 0; i < word_count; i++)
			any |= slots.words[i] = segment->planes[i][key];
		if (any) {
			at = put_slots(put_gap(at, key - previous), &slots, word_count);
			previous = key;
		}
		if (at < bytes + CHUNK_BYTES && key < KEY_COUNT - 1)
			continue;

		const int r = add_chunk(segment, bytes, (size_t)(at - bytes), (uint16_t)first_key,
					(uint16_t)key);
		if (r < 0)
			return r;
		at = bytes + HEADER_BYTES;
		previous = first_key = key + 1;
	}
	return 0;
}

void segment_release(struct segment *segment)
{
	for (size_t i = 0; i < SEGMENT_WORDS; i++)
		free(segment->planes[i]);
	for (size_t i = 0; i < segment->chunk_count; i++)
		free((void *)segment->chunks[i].bytes);
	free(segment->chunks);
}

static int take_slots(const uint8_t *at, const uint8_t *end, struct slots *ret_slots)
{
	for (unsigned slot = 0; at < end;) {
		slot += take_gap(&at, end);
		if (slot >= SEGMENT_SLOTS)
			return -EBADMSG;
		ret_slots->words[slot / 32] |= UINT32_C(1) << slot % 32;
	}
	return 0;
}

int chunk_find(const struct chunk *chunk, uint16_t key, struct slots *ret_slots)
{
	uint16_t first_key;
	uint64_t sum;

	*ret_slots = (struct slots){ 0 };
	if (chunk->size < HEADER_BYTES)
		return -EBADMSG;

	memcpy(&sum, chunk->bytes, sizeof(sum));
	memcpy(&first_key, chunk->bytes + sizeof(sum), sizeof(first_key));
	if (key < first_key || key > chunk->last_key ||
	    sum != segment_checksum(chunk->bytes + sizeof(sum), chunk->size - sizeof(sum),
				    chunk->last_key))
		return -EBADMSG;

	const uint8_t *end = chunk->bytes + chunk->size;
	unsigned current = first_key;

	for (const uint8_t *at = chunk->bytes + HEADER_BYTES; at < end;) {
		current += take_gap(&at, end);
		if (current > key)
			return 0;
		if (at == end)
			return -EBADMSG;

		const bool is_bitmap = *at == 0;
		const size_t length = is_bitmap ? sizeof(*ret_slots) : *at;
		if (length > (size_t)(end - ++at))
			return -EBADMSG;

		if (current == key && !is_bitmap)
			return take_slots(at, at + length, ret_slots);
		if (current == key)
			memcpy(ret_slots, at, length);
		at += length;
	}
	return 0;
}
