/* The first entries of a directory after a cursor, found in memory for twice as many. */
#pragma once

#include <limits.h>

#include "mcp/call.h"

#define PAGE_SIZE_UNKNOWN (-1)

struct page_entry {
	bool is_directory;
	int64_t size; /* of what a link leads to */
	char name[NAME_MAX + 1];
};

struct page {
	bool has_sizes;
	bool is_by_size; /* largest first; else, and among equals, by the bytes of the name */

	struct page_entry *entries;
	size_t count;
	size_t left_out;

	/* Of the whole directory. */
	int64_t file_count;
	int64_t directory_count;
	int64_t unknown_count;
	double file_bytes;
};

/* Fills PAGE as the arguments "path", "cursor" and "limit" say, or fails the call. */
int page_read(struct call *call, struct page *page);

/* How a tool words a page. */
struct page_style {
	void (*print_entry)(FILE *stream, const struct page_entry *entry, const char *escaped_name);
	void (*print_end)(FILE *stream, const struct page *page); /* may be NULL */
};

/* Adds the entries that fit a result, and the cursor for the rest. */
int page_report(struct call *call, const struct page *page, const struct page_style *style);

void page_clear(struct page *page);
#define auto_page scoped(page_clear)
