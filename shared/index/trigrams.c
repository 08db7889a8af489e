#include "shared/index/trigrams.h"

#include <string.h>
#include <unicase.h>
#include <unistr.h>

#define MAX_CHARACTER_BYTES 4

/* WINDOW holds the latest byte lowest. */
static uint16_t key_of(uint32_t window)
{
	return (window & 0xffffff) * UINT32_C(0x9e3779b1) >> 16;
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
	uint32_t window = 0;

	for (const uint8_t *at = (const uint8_t *)text; at < stop;) {
		/* Nearly all of a build is spent in this loop. */
		for (; at < stop && *at < 0x80; at++) {
			window = window << 8 | fold_ascii(*at);
			words[key_of(window)] |= bit;
		}

		uint8_t folded[MAX_CHARACTER_BYTES];
		const uint8_t *next = at;
		const int length = at < stop ? fold_character(&next, stop, folded) : 0;

		for (int i = 0; i < length; i++) {
			window = window << 8 | folded[i];
			words[key_of(window)] |= bit;
		}
		at = next;
	}
}

uint16_t trigrams_key(const char folded[static 3])
{
	const uint8_t *bytes = (const uint8_t *)folded;

	return key_of((uint32_t)bytes[0] << 16 | (uint32_t)bytes[1] << 8 | bytes[2]);
}
