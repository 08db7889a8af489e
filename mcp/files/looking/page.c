#include "mcp/files/looking/page.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>

#include "mcp/workspace.h"
#include "shared/base/tree.h"
#include "shared/fs/path.h"

/* Room for one more entry, and for the end. */
#define RESERVED_BYTES (2 * KIB)

DEFINE_SCOPED(DIR, closedir)

struct scan {
	struct call *call;
	struct page *page;
	char path[PATH_MAX];
	struct page_entry cursor;
	size_t limit;
};

static int compare(const void *first, const void *second, void *context)
{
	const struct page_entry *a = first;
	const struct page_entry *b = second;
	const struct page *page = context;

	return (page->is_by_size ? TREE_COMPARE(b->size, a->size) : 0) ?: strcmp(a->name, b->name);
}

static void trim(struct page *page, size_t limit)
{
	const size_t kept = MIN(page->count, limit);

	qsort_r(page->entries, page->count, sizeof(*page->entries), compare, page);
	page->left_out += page->count - kept;
	page->count = kept;
}

/* A cursor is a name, with "SIZE/" before it when the order is by size. */
static int read_cursor(struct scan *scan)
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

static int64_t size_behind_link(const struct scan *scan, const char *name)
{
	char path[PATH_MAX];
	struct stat status;

	if (path_join(path, scan->path, name) < 0)
		return PAGE_SIZE_UNKNOWN;

	return workspace_stat(scan->call, path, &status) == 0 ? status.st_size : PAGE_SIZE_UNKNOWN;
}

static void describe(const struct scan *scan, int directory_fd, const struct dirent *found,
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

static void tally(struct page *page, const struct page_entry *entry)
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

static void offer(struct scan *scan, int directory_fd, const struct dirent *found)
{
	struct page *page = scan->page;

	if (page->count == 2 * scan->limit)
		trim(page, scan->limit);

	struct page_entry *entry = &page->entries[page->count];
	describe(scan, directory_fd, found, entry);
	tally(page, entry);
	if (compare(entry, &scan->cursor, page) > 0)
		page->count++;
}

static int scan_directory(struct scan *scan)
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

int page_read(struct call *call, struct page *page)
{
	struct scan scan = {
		.call = call,
		.page = page,
		.limit = (size_t)call_integer(call, "limit", 1),
	};

	int r = workspace_path(call, "path", scan.path) ?: read_cursor(&scan);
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

static int say_how_to_go_on(struct call *call, const struct page *page, size_t shown)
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

int page_report(struct call *call, const struct page *page, const struct page_style *style)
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
	return call_add_text(call, text) ?: say_how_to_go_on(call, page, shown);
}

void page_clear(struct page *page)
{
	free(page->entries);
}
