/*
 * Every three bytes of case-folded text are hashed to a key. A text that holds a literal, in any
 * letter case, has all of the literal's keys; the reverse is only likely.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define KEY_COUNT 65536

/* Folding makes a character at most half as long again. */
#define FOLDED_SIZE(bytes) (2 * (size_t)(bytes) + 1)

/* Gives one spelling to characters that differ only in case. Bytes that are not UTF-8 stay. */
void trigrams_fold(const char *text, char *ret_folded);

/* Sets BIT in the word of each key that the text has. */
void trigrams_mark(const char *text, const char *end, uint32_t words[static KEY_COUNT],
		   uint32_t bit);

/* The key of three bytes that are folded already. */
uint16_t trigrams_key(const char folded[static 3]);
