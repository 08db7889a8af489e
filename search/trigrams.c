/* Folds the case of text, and hashes it to the keys of the index. */
#include "search/trigrams.h"

#include <string.h>
#include <unicase.h>
#include <unistr.h>

#define MAX_CHARACTER_BYTES 4
#define LONG_BYTES 5

/* WINDOW holds the latest byte lowest. */
static uint16_t short_key(uint64_t window)
{
	return (uint32_t)(window & 0xffffff) * UINT32_C(0x9e3779b1) >> 16;
}

/* It is a key if it is below KEY_COUNT, as one in four are. */
static uint32_t long_hash(uint64_t window)
{
	return (uint32_t)((window << 8 * (8 - LONG_BYTES)) * UINT64_C(0x9e3779b97f4a7c15) >> 46);
}

/* Without a branch, which no CPU could predict. */
static void mark(uint64_t window, uint32_t words[static KEY_COUNT], uint32_t bit)
{
	const uint32_t hash = long_hash(window);

	words[short_key(window)] |= bit;
	words[hash % KEY_COUNT] |= bit * (hash < KEY_COUNT);
}

static uint8_t fold_ascii(uint8_t byte)
{
	return byte | ((uint8_t)(byte - 'A') < 26) << 5;
}

/* Moves CURSOR past one character, and returns the length of its folded form. */
static int fold_character(const uint8_t **cursor, const uint8_t *end,
			  uint8_t ret_folded[static MAX_CHARACTER_BYTES])
{
	ucs4_t character;

	const int length = u8_mbtoucr(&character, *cursor, (size_t)(end - *cursor));
	if (length <= 1) {
		*ret_folded = fold_ascii(*(*cursor)++);
		return 1;
	}

	/* By way of upper case, which joins the long s to s, and the final sigma to sigma. */
	*cursor += length;
	return u8_uctomb(ret_folded, uc_tolower(uc_toupper(character)), MAX_CHARACTER_BYTES);
}

void trigrams_fold(const char *text, char *ret_folded)
{
	const uint8_t *at = (const uint8_t *)text;

	for (const uint8_t *end = at + strlen(text); at < end;) {
		uint8_t folded[MAX_CHARACTER_BYTES];
		const int length = fold_character(&at, end, folded);

		ret_folded = mempcpy(ret_folded, folded, (size_t)length);
	}
	*ret_folded = '\0';
}

void trigrams_mark(const char *text, const char *end, uint32_t words[static KEY_COUNT],
		   uint32_t bit)
{
	const uint8_t *const stop = (const uint8_t *)end;
	uint64_t window = 0;

	for (const uint8_t *at = (const uint8_t *)text; at < stop;) {
		/* Nearly all of a build is spent in this loop. */
		for (; at < stop && *at < 0x80; at++) {
			window = window << 8 | fold_ascii(*at);
			mark(window, words, bit);
		}

		uint8_t folded[MAX_CHARACTER_BYTES];
		const uint8_t *next = at;
		const int length = at < stop ? fold_character(&next, stop, folded) : 0;

		for (int i = 0; i < length; i++) {
			window = window << 8 | folded[i];
			mark(window, words, bit);
		}
		at = next;
	}
}

size_t trigrams_keys(const char *folded, size_t length, uint16_t ret_keys[static LITERAL_MAX_KEYS])
{
	uint64_t window = 0;
	size_t count = 0;

	for (size_t i = 0; i < length && count < LITERAL_MAX_KEYS; i++) {
		window = window << 8 | (uint8_t)folded[i];
		if (i + 1 >= LONG_BYTES && long_hash(window) < KEY_COUNT)
			ret_keys[count++] = (uint16_t)long_hash(window);
	}
	for (size_t i = 0; i < length && count < LITERAL_MAX_KEYS; i++) {
		window = window << 8 | (uint8_t)folded[i];
		if (i + 1 >= 3)
			ret_keys[count++] = short_key(window);
	}
	return count;
}
