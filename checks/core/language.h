/* The languages that have a grammar, and the names by which their files are known. */
#pragma once

#include <stdbool.h>
#include <tree_sitter/api.h>

enum language {
	LANGUAGE_TEXT, /* anything else; it has no grammar */
	LANGUAGE_PYTHON,
	LANGUAGE_JAVASCRIPT, /* JSX too */
	LANGUAGE_TYPESCRIPT,
	LANGUAGE_TSX,
	LANGUAGE_COUNT,
};

#define LANGUAGE_BIT(language) (1U << (language))
#define LANGUAGES_ALL (LANGUAGE_BIT(LANGUAGE_COUNT) - 1)

struct language_info {
	const char *name;
	const char *extensions[5]; /* with their dots; ends with NULL */
	const TSLanguage *(*grammar)(void);
};

extern const struct language_info languages[LANGUAGE_COUNT];

/* By the extension, in any letter case. */
enum language language_of(const char *path);

/* A stub of Python's only describes a module, and never runs. */
bool language_is_stub(const char *path);
