/*
 * File names are bytes; the audit, JSON and terminals need text. The escaped form of a name is
 * valid UTF-8 on one line. It differs from the name only where \xHH stands for a byte: one that is
 * not UTF-8, part of a control or direction character, or a backslash that would read as \xHH.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#define TEXT_BOM "\xef\xbb\xbf" /* of UTF-8 */
#define TEXT_DIGITS "0123456789"
#define TEXT_LOWER_HEX TEXT_DIGITS "abcdef"
#define TEXT_HEX TEXT_LOWER_HEX "ABCDEF"
#define TEXT_ALPHANUMERIC TEXT_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

#define TEXT_ESCAPED_SIZE(bytes) (4 * (size_t)(bytes) + 1)

/* Returns BUFFER. A short buffer cuts the text between two characters. */
char *text_escape(const char *bytes, char *buffer, size_t size);

/* Undoes text_escape in place. \x00 is no escape, so the result is never cut short. */
char *text_unescape(char *text);

/* Copies as much as fits. */
void text_copy(char *buffer, size_t size, const char *text);

/* The index of TEXT among WORDS, which end with NULL, in any letter case; or -1. */
int text_find_word(const char *const *words, const char *text);

/* Reads true or false, yes or no, on or off, 1 or 0, in any letter case. False for other text. */
bool text_to_boolean(const char *text, bool *ret_value);

static inline bool text_equal(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

/* What follows PREFIX in TEXT, or NULL. */
static inline const char *text_after(const char *text, const char *prefix)
{
	const size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

static inline bool text_ends_with(const char *text, const char *suffix)
{
	const size_t length = strlen(text);
	const size_t tail = strlen(suffix);

	return length >= tail && text_equal(text + length - tail, suffix);
}
