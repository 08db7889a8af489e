/*
 * A source file as the rules see it: UTF-8 with no BOM and \n for every line end, however it was
 * saved. All offsets are into that text. Once opened and parsed it never changes, so threads may
 * share it.
 */
#pragma once

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "checks/core/arena.h"
#include "shared/base/error.h"
#include "shared/base/scope.h"
#include "shared/text/slice.h"

/* The languages that have a grammar. */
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
};

extern const struct language_info languages[LANGUAGE_COUNT];

/* By the extension, in any letter case. */
enum language language_of(const char *path);

/* A stub of Python's only describes a module, and never runs. */
bool language_is_stub(const char *path);

/* How a file was saved. A BOM, or Python's coding line, names the character set. */
struct encoding {
	char charset[32]; /* as iconv knows it; "" for UTF-8 */
	size_t bom_length;
};

struct bytes {
	char *data; /* followed by a NUL */
	size_t length;
};

static inline void bytes_clear(struct bytes *bytes)
{
	free(take_ptr(&bytes->data));
}

#define auto_bytes scoped(bytes_clear)

struct encoding encoding_detect(const char *saved, size_t length, enum language language);

/*
 * To UTF-8 and back; the BOM is in neither. Bytes that claim to be UTF-8 pass as they are, and so
 * a stray one does not hide the rest of the file.
 */
int encoding_decode(const struct encoding *encoding, const char *saved, size_t length,
		    struct bytes *ret_text, struct error *error);
int encoding_encode(const struct encoding *encoding, const char *text, size_t length,
		    struct bytes *ret_saved, struct error *error);

#define SOURCE_MAX_BYTES (8 * MIB)

struct span {
	uint32_t start;
	uint32_t end;
};

struct position {
	uint32_t line;	 /* from 1 */
	uint32_t column; /* from 0, in characters */
};

struct source_file {
	const char *path;
	enum language language;
	const char *saved; /* the bytes as they were given */
	size_t saved_length;
	struct encoding encoding;
	char *text; /* followed by a NUL */
	uint32_t length;
	uint32_t *line_starts;
	uint32_t line_count;
	uint32_t *block_characters; /* before each block of bytes: columns are quick on any line */
	bool is_ascii;
	struct TSTree *tree; /* NULL until source_parse, and for plain text */
	struct arena arena;  /* holds the tree */
};

/* PATH and BYTES must outlive the file. -EFBIG past the limit, -EILSEQ for a binary file. */
int source_open(const char *path, const char *bytes, size_t length, struct source_file *ret_file,
		struct error *error);

void source_close(struct source_file *file);
#define auto_source scoped(source_close)

uint32_t source_line_number(const struct source_file *file, uint32_t offset);
struct position source_position(const struct source_file *file, uint32_t offset);

/* A line, counted from 1, without its \n. */
struct span source_line(const struct source_file *file, uint32_t line);

/* Prints a slice, with "%.*s". */
#define SLICE(slice) (int)(slice).length, (slice).start

static inline struct slice slice_of(const char *text)
{
	return (struct slice){ text, strlen(text) };
}

static inline bool slice_is(struct slice slice, const char *text)
{
	return slice_equal(slice, slice_of(text));
}

/* TEXTS ends with NULL. */
static inline bool slice_is_any(struct slice slice, const char *const *texts)
{
	while (*texts && !slice_is(slice, *texts))
		texts++;
	return *texts;
}

/* A name as a key in a map. One that is longer than any in real code is cut. */
struct slice_key {
	char text[256];
};

static inline struct slice_key slice_key(struct slice slice)
{
	struct slice_key key;

	snprintf(key.text, sizeof(key.text), "%.*s", SLICE(slice));
	return key;
}

/* As the names of classes are, after any underscores. */
static inline bool slice_is_capitalised(struct slice name)
{
	return name.length > 0 && isupper((unsigned char)name.start[strspn(name.start, "_")]);
}

/* Whether BYTE may be part of a name in Python. */
static inline bool is_in_name(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_' || (byte & 0x80);
}
