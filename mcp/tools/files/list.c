/* The tools list_directory and list_directory_with_sizes. */
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <unistr.h>

#include "mcp/tools/call.h"
#include "mcp/tools/workspace.h"
#include "shared/base/tree.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* The first entries of a directory after a cursor, found in memory for twice as many. */

#define PAGE_SIZE_UNKNOWN (-1)

struct page_entry {
	bool is_directory;
	int64_t size; /* of what a link leads to */
	char name[NAME_MAX + 1];
};

struct list_page {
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

/* How a tool words a page. */
struct page_style {
	void (*print_entry)(FILE *stream, const struct page_entry *entry, const char *escaped_name);
	void (*print_end)(FILE *stream, const struct list_page *page); /* may be NULL */
};

#define auto_page scoped(page_clear)

/* Room for one more entry, and for the end. */
#define RESERVED_BYTES (2 * KIB)

DEFINE_SCOPED(DIR, closedir)

struct list_scan {
	struct call *call;
	struct list_page *page;
	char path[PATH_MAX];
	struct page_entry cursor;
	size_t limit;
};

static int compare(const void *first, const void *second, void *context)
{
	const struct page_entry *a = first;
	const struct page_entry *b = second;
	const struct list_page *page = context;

	if (page->is_by_size && a->size != b->size)
		return TREE_COMPARE(b->size, a->size);
	return strcmp(a->name, b->name);
}

static void trim(struct list_page *page, size_t limit)
{
	const size_t kept = MIN(page->count, limit);

	qsort_r(page->entries, page->count, sizeof(*page->entries), compare, page);
	page->left_out += page->count - kept;
	page->count = kept;
}

/* A cursor is a name, with "SIZE/" before it when the order is by size. */
static int read_cursor(struct list_scan *scan)
{
	const char *cursor = call_string(scan->call, "cursor") ?: "";
	char name[TEXT_ESCAPED_SIZE(NAME_MAX)];
	char *end;

	scan->cursor.size = INT64_MAX;
	if (scan->page->is_by_size && *cursor) {
		scan->cursor.size = strtoll(cursor, &end, 10);
		cursor = text_after(end, "/");
	}
	if (!cursor)
		return call_fail(scan->call, "VALIDATION_ERROR",
				 "use the cursor that the last result gave",
				 "\"cursor\" is not one of a listing by size");

	text_copy(name, sizeof(name), cursor);
	text_copy(scan->cursor.name, sizeof(scan->cursor.name), text_unescape(name));
	return 0;
}

static int64_t size_behind_link(const struct list_scan *scan, const char *name)
{
	char path[PATH_MAX];
	struct stat status;

	if (path_join(path, scan->path, name) < 0)
		return PAGE_SIZE_UNKNOWN;

	return workspace_stat(scan->call, path, &status) == 0 ? status.st_size : PAGE_SIZE_UNKNOWN;
}

static void describe(const struct list_scan *scan, int directory_fd, const struct dirent *found,
		     struct page_entry *entry)
{
	const bool has_sizes = scan->page->has_sizes;
	struct stat status;

	entry->is_directory = found->d_type == DT_DIR;
	entry->size = PAGE_SIZE_UNKNOWN;
	text_copy(entry->name, sizeof(entry->name), found->d_name);

	if ((!has_sizes && found->d_type != DT_UNKNOWN) ||
	    fstatat(directory_fd, entry->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return;
	entry->is_directory = S_ISDIR(status.st_mode);
	entry->size = has_sizes && S_ISLNK(status.st_mode) ? size_behind_link(scan, entry->name)
							   : status.st_size;
}

static void tally(struct list_page *page, const struct page_entry *entry)
{
	if (entry->is_directory) {
		page->directory_count++;
		return;
	}
	page->file_count++;
	if (entry->size == PAGE_SIZE_UNKNOWN)
		page->unknown_count++;
	else
		page->file_bytes += (double)entry->size;
}

static void offer(struct list_scan *scan, int directory_fd, const struct dirent *found)
{
	struct list_page *page = scan->page;

	if (page->count == 2 * scan->limit)
		trim(page, scan->limit);

	struct page_entry *entry = &page->entries[page->count];
	describe(scan, directory_fd, found, entry);
	tally(page, entry);
	if (compare(entry, &scan->cursor, page) > 0)
		page->count++;
}

static int scan_directory(struct list_scan *scan)
{
	auto_close int fd = workspace_open(scan->call, scan->path, O_RDONLY | O_DIRECTORY);
	if (fd < 0)
		return fd;

	scoped(closedir_scoped) DIR *directory = fdopendir(fd);
	if (!directory)
		return last_error();
	take_fd(&fd);

	while (!scan->call->cancelled) {
		errno = 0;
		const struct dirent *found = readdir(directory);
		if (!found)
			return -errno;
		if (!path_is_dots(found->d_name))
			offer(scan, dirfd(directory), found);
	}
	return -ECANCELED;
}

/* Fills PAGE as the arguments "path", "cursor" and "limit" say, or fails the call. */
static int page_read(struct call *call, struct list_page *page)
{
	struct list_scan scan = {
		.call = call,
		.page = page,
		.limit = (size_t)call_integer(call, "limit", 1),
	};

	int r = workspace_path(call, "path", scan.path);
	if (r < 0)
		return r;
	r = read_cursor(&scan);
	if (r < 0)
		return r;

	page->entries = reallocarray(NULL, 2 * scan.limit, sizeof(*page->entries));
	if (!page->entries)
		return -ENOMEM;

	r = scan_directory(&scan);
	if (r < 0)
		return call_fail_errno(call, r, scan.path);
	trim(page, scan.limit);
	return 0;
}

static int add_continuation(struct call *call, const struct list_page *page, size_t shown)
{
	const size_t more = page->count - shown + page->left_out;
	char name[TEXT_ESCAPED_SIZE(NAME_MAX)];
	char size[32] = "";

	if (more == 0)
		return 0;

	const struct page_entry *last = &page->entries[shown - 1];
	if (page->is_by_size)
		snprintf(size, sizeof(size), "%" PRId64 "/", last->size);
	return call_add_format(call, "[%zu more. Call again with cursor=\"%s%s\".]", more, size,
			       text_escape(last->name, name, sizeof(name)));
}

/* Adds the entries that fit a result, and the cursor for the rest. */
static int page_report(struct call *call, const struct list_page *page,
		       const struct page_style *style)
{
	char name[TEXT_ESCAPED_SIZE(NAME_MAX)];
	auto_free char *text = NULL;
	size_t shown = 0;
	size_t length;

	auto_fclose FILE *stream = open_memstream(&text, &length);
	if (!stream)
		return -ENOMEM;

	while (shown < page->count &&
	       (size_t)ftello(stream) + RESERVED_BYTES <= CALL_MAX_TEXT_BYTES) {
		const struct page_entry *entry = &page->entries[shown];

		fprintf(stream, "%s[%s] ", shown++ > 0 ? "\n" : "",
			entry->is_directory ? "DIR" : "FILE");
		style->print_entry(stream, entry, text_escape(entry->name, name, sizeof(name)));
	}
	if (style->print_end)
		style->print_end(stream, page);

	if (fflush(stream) != 0 || ferror(stream))
		return -ENOMEM;
	const int r = call_add_text(call, text);
	if (r < 0)
		return r;
	return add_continuation(call, page, shown);
}

static void page_clear(struct list_page *page)
{
	free(page->entries);
}

static void print_name(FILE *stream, UNUSED const struct page_entry *entry, const char *name)
{
	fputs(name, stream);
}

static int list_directory(struct call *call)
{
	static const struct page_style style = { .print_entry = print_name };
	auto_page struct list_page page = { 0 };

	const int r = page_read(call, &page);
	if (r < 0)
		return r;
	return page_report(call, &page, &style);
}

const struct tool tool_list_directory = {
	.name = "list_directory",
	.description = "List a directory by name, one \"[FILE] name\" or \"[DIR] name\" a line. A "
		       "link counts as a file. \\xHH stands for a byte, here and in paths.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = list_directory,
};

#define NAME_COLUMNS 30
#define SIZE_COLUMNS 10

struct list_size {
	char text[32];
};

static struct list_size format_size(double bytes)
{
	static const char *const units[] = { "B", "KB", "MB", "GB", "TB" };
	struct list_size size;
	size_t unit = 0;

	for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++)
		bytes /= 1024;

	/* Left to itself, printf would round a half to the even digit. */
	snprintf(size.text, sizeof(size.text), "%.*f %s", unit > 0 ? 2 : 0,
		 round(bytes * 100) / 100, units[unit]);
	return size;
}

static void print_name_and_size(FILE *stream, const struct page_entry *entry, const char *name)
{
	const int characters = (int)u8_mbsnlen((const uint8_t *)name, strlen(name));
	const struct list_size size = format_size((double)entry->size);

	fprintf(stream, "%s%*s ", name, MAX(NAME_COLUMNS - characters, 0), "");
	if (!entry->is_directory)
		fprintf(stream, "%*s", SIZE_COLUMNS,
			entry->size == PAGE_SIZE_UNKNOWN ? "unknown" : size.text);
}

static void print_totals(FILE *stream, const struct list_page *page)
{
	fprintf(stream, "%s\nTotal: %" PRId64 " files, %" PRId64 " directories\nCombined size: %s",
		page->count > 0 ? "\n" : "", page->file_count, page->directory_count,
		format_size(page->file_bytes).text);
	if (page->unknown_count > 0)
		fprintf(stream, " (excludes %" PRId64 " file%s of unknown size)",
			page->unknown_count, page->unknown_count == 1 ? "" : "s");
}

static int list_directory_with_sizes(struct call *call)
{
	static const struct page_style style = { print_name_and_size, print_totals };
	auto_page struct list_page page = {
		.has_sizes = true,
		.is_by_size = text_equal(call_string(call, "sortBy"), "size"),
	};

	const int r = page_read(call, &page);
	if (r < 0)
		return r;
	return page_report(call, &page, &style);
}

const struct tool tool_list_directory_with_sizes = {
	.name = "list_directory_with_sizes",
	.description = "List a directory with each file's size, and totals.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = list_directory_with_sizes,
};
