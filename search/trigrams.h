/*
 * Every three bytes of case-folded text are hashed to a key. A text that holds a literal, in any
 * letter case, has all of the literal's keys; the reverse is only likely.
 *
 * A large file has all the trigrams of most phrases, so a quarter of the five-byte sequences,
 * chosen by their hash, are keys too. Any change to the keys makes a new format of index.db.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define KEY_COUNT 65536
#define LITERAL_MAX_KEYS 64

/* Folding makes a character at most half as long again. */
#define FOLDED_SIZE(bytes) (2 * (size_t)(bytes) + 1)

/* Gives one spelling to characters that differ only in case. Bytes that are not UTF-8 stay. */
void trigrams_fold(const char *text, char *ret_folded);

/* Sets BIT in the word of each key that the text has. */
void trigrams_mark(const char *text, const char *end, uint32_t words[static KEY_COUNT],
		   uint32_t bit);

/* Some or all keys of a folded literal, the more telling first. Returns their number. */
size_t trigrams_keys(const char *folded, size_t length, uint16_t ret_keys[static LITERAL_MAX_KEYS]);
