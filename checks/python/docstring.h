/* A docstring in Google's style: sections under headings such as "Args:", with indented entries. */
#pragma once

#include "checks/core/node.h"
#include "shared/fs/path_map.h"

enum section {
	SECTION_ARGS,
	SECTION_RETURNS,
	SECTION_YIELDS,
	SECTION_RAISES,
	SECTION_COUNT,
};

/* A parameter without its stars, or an exception without its module. */
struct docstring_entry {
	struct path_key key;
	bool may_be_prose; /* it is not indented under its heading */
	bool is_matched;   /* for the caller's use */
};

struct docstring {
	bool has[SECTION_COUNT];
	bool summary_tells[SECTION_COUNT]; /* it begins with "Return" or "Yield" */
	bool returns_none;		   /* is what its Returns section says */
	struct path_map entries[SECTION_COUNT];
};

/* The string that opens a class or function; a null node if there is none, or it is blank. */
TSNode docstring_find(const struct source_file *file, TSNode definition);

int docstring_read(const struct source_file *file, TSNode string, struct docstring *ret_docstring);

struct docstring_entry *docstring_entry(const struct docstring *docstring, enum section section,
					struct slice name);

/* Adds an entry, or returns NULL for want of memory. */
struct docstring_entry *docstring_add(struct docstring *docstring, enum section section,
				      struct slice name);

void docstring_clear(struct docstring *docstring);
