#include <inttypes.h>
#include <math.h>
#include <unistr.h>

#include "mcp/files/looking/page.h"
#include "mcp/files/toolset.h"
#include "shared/text/text.h"

#define NAME_COLUMNS 30
#define SIZE_COLUMNS 10

struct size_text {
	char text[32];
};

static struct size_text word_size(double bytes)
{
	static const char *const units[] = { "B", "KB", "MB", "GB", "TB" };
	struct size_text size;
	size_t unit = 0;

	for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++)
		bytes /= 1024;

	/* Left to itself, printf would round a half to the even digit. */
	snprintf(size.text, sizeof(size.text), "%.*f %s", unit > 0 ? 2 : 0,
		 round(bytes * 100) / 100, units[unit]);
	return size;
}

static void print_entry(FILE *stream, const struct page_entry *entry, const char *name)
{
	const int characters = (int)u8_mbsnlen((const uint8_t *)name, strlen(name));
	const struct size_text size = word_size((double)entry->size);

	fprintf(stream, "%s%*s ", name, MAX(NAME_COLUMNS - characters, 0), "");
	if (!entry->is_directory)
		fprintf(stream, "%*s", SIZE_COLUMNS,
			entry->size == PAGE_SIZE_UNKNOWN ? "unknown" : size.text);
}

static void print_end(FILE *stream, const struct page *page)
{
	fprintf(stream, "%s\nTotal: %" PRId64 " files, %" PRId64 " directories\nCombined size: %s",
		page->count > 0 ? "\n" : "", page->file_count, page->directory_count,
		word_size(page->file_bytes).text);
	if (page->unknown_count > 0)
		fprintf(stream, " (excludes %" PRId64 " file%s of unknown size)",
			page->unknown_count, page->unknown_count == 1 ? "" : "s");
}

static int list_directory_with_sizes(struct call *call)
{
	static const struct page_style style = { print_entry, print_end };
	auto_page struct page page = {
		.has_sizes = true,
		.is_by_size = text_equal(call_string(call, "sortBy"), "size"),
	};

	return page_read(call, &page) ?: page_report(call, &page, &style);
}

const struct tool tool_list_directory_with_sizes = {
	.name = "list_directory_with_sizes",
	.description = "List a directory with each file's size, and totals.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = list_directory_with_sizes,
};
