/*
 * A file as the rules see it: UTF-8 with no BOM and \n for every line end, however it was saved.
 * All offsets are into that text. Once opened and parsed it never changes, so threads may share it.
 */
#pragma once

#include "checks/core/arena.h"
#include "checks/core/encoding.h"
#include "checks/core/language.h"
#include "shared/base/scope.h"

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
	TSTree *tree;	    /* NULL until it is parsed, and for plain text */
	struct arena arena; /* holds the tree */
};

/* PATH and BYTES must outlive the file. -EFBIG past the limit, -EILSEQ for a binary file. */
int source_open(const char *path, const char *bytes, size_t length, struct source_file *ret_file,
		struct error *error);

/* -ETIMEDOUT if the parser takes far longer than any code of this size should. */
int source_parse(struct source_file *file, struct error *error);

void source_close(struct source_file *file);
#define auto_source scoped(source_close)

uint32_t source_line_number(const struct source_file *file, uint32_t offset);
struct position source_position(const struct source_file *file, uint32_t offset);

/* A line, counted from 1, without its \n. */
struct span source_line(const struct source_file *file, uint32_t line);
