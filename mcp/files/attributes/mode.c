#include "mcp/files/attributes/mode.h"

#include <stdlib.h>
#include <string.h>

#define EVERYONE(bits) ((bits)*0111)
#define SET_ID (S_ISUID | S_ISGID)

static bool is_one_of(char letter, const char *letters)
{
	return letter && strchr(letters, letter);
}

static mode_t bits_of_class(char letter)
{
	switch (letter) {
	case 'u':
		return S_ISUID | S_IRWXU;
	case 'g':
		return S_ISGID | S_IRWXG;
	case 'o':
		return S_ISVTX | S_IRWXO;
	default:
		return ALLPERMS;
	}
}

static mode_t bits_of_permission(char letter, mode_t mode)
{
	switch (letter) {
	case 'r':
		return EVERYONE(S_IROTH);
	case 'w':
		return EVERYONE(S_IWOTH);
	case 'x':
		return EVERYONE(S_IXOTH);
	case 'X':
		return S_ISDIR(mode) || (mode & EVERYONE(S_IXOTH)) ? EVERYONE(S_IXOTH) : 0;
	case 's':
		return SET_ID;
	case 't':
		return S_ISVTX;
	case 'u':
		return EVERYONE((mode & S_IRWXU) >> 6);
	case 'g':
		return EVERYONE((mode & S_IRWXG) >> 3);
	default:
		return EVERYONE(mode & S_IRWXO);
	}
}

/* A folder keeps these unless they are named: they choose the group of what is made in it. */
static mode_t sticking_bits(mode_t mode)
{
	return S_ISDIR(mode) ? SET_ID : 0;
}

/* Returns what follows the clause, or NULL. */
static const char *apply_clause(const char *text, mode_t *mode)
{
	mode_t named = 0;

	for (; is_one_of(*text, "ugoa"); text++)
		named |= bits_of_class(*text);
	if (!is_one_of(*text, "+-="))
		return NULL;

	while (is_one_of(*text, "+-=")) {
		const char action = *text++;
		mode_t bits = 0;

		for (; is_one_of(*text, "rwxXstugo"); text++)
			bits |= bits_of_permission(*text, *mode);
		bits &= named ?: ALLPERMS & ~(S_IWGRP | S_IWOTH);

		if (action == '=')
			*mode &= ~(named ?: ALLPERMS) | sticking_bits(*mode);
		*mode = action == '-' ? *mode & ~bits : *mode | bits;
	}
	return text;
}

bool mode_apply(const char *text, mode_t *mode)
{
	if (*text && !text[strspn(text, "01234567")]) {
		const unsigned long bits = strtoul(text, NULL, 8);
		const mode_t kept = strlen(text) < 5 ? sticking_bits(*mode) : 0;

		*mode = (*mode & (S_IFMT | kept)) | (bits & ALLPERMS);
		return bits <= ALLPERMS;
	}
	while ((text = apply_clause(text, mode)) && *text == ',')
		text++;
	return text && !*text;
}
