#include <dirent.h>
#include <fcntl.h>

#include "mcp/files/toolset.h"
#include "mcp/workspace.h"
#include "shared/base/path.h"
#include "shared/base/text.h"

DEFINE_SCOPED(DIR, closedir)

struct entry {
	bool is_directory;
	char name[NAME_MAX + 1];
};

/* The first names of a directory in byte order, found in memory for twice as many. */
struct page {
	const char *after;
	size_t limit;
	struct entry *entries;
	size_t count;
	size_t left_out;
};

static int entry_compare(const void *a, const void *b)
{
	return strcmp(((const struct entry *)a)->name, ((const struct entry *)b)->name);
}

static void page_trim(struct page *page)
{
	const size_t kept = MIN(page->count, page->limit);

	qsort(page->entries, page->count, sizeof(*page->entries), entry_compare);
	page->left_out += page->count - kept;
	page->count = kept;
}

static bool is_directory(DIR *directory, const struct dirent *found)
{
	struct stat status;

	if (found->d_type != DT_UNKNOWN)
		return found->d_type == DT_DIR;
	return fstatat(dirfd(directory), found->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       S_ISDIR(status.st_mode);
}

static void page_offer(struct page *page, DIR *directory, const struct dirent *found)
{
	const char *name = found->d_name;

	if (path_is_dots(name) || strcmp(name, page->after) <= 0)
		return;
	if (page->count == 2 * page->limit)
		page_trim(page);

	struct entry *entry = &page->entries[page->count++];
	entry->is_directory = is_directory(directory, found);
	text_copy(entry->name, sizeof(entry->name), name);
}

static int page_read(const struct call *call, const char *path, struct page *page)
{
	auto_close int fd = workspace_open(call, path, O_RDONLY | O_DIRECTORY);
	if (fd < 0)
		return fd;

	scoped(closedir_scoped) DIR *directory = fdopendir(fd);
	if (!directory)
		return last_error();
	take_fd(&fd);

	while (!call->cancelled) {
		errno = 0;
		const struct dirent *found = readdir(directory);
		if (!found)
			return -errno;
		page_offer(page, directory, found);
	}
	return -ECANCELED;
}

static int page_report(struct call *call, const struct page *page)
{
	char name[TEXT_ESCAPED_SIZE(NAME_MAX)];
	size_t length = 0;
	size_t shown = 0;

	auto_free char *text = malloc(CALL_MAX_TEXT_BYTES);
	if (!text)
		return -ENOMEM;
	*text = '\0';

	for (; shown < page->count; shown++) {
		const struct entry *entry = &page->entries[shown];

		if (length + sizeof("\n[FILE] ") + sizeof(name) > CALL_MAX_TEXT_BYTES)
			break;
		length += (size_t)sprintf(text + length, "%s[%s] %s", shown > 0 ? "\n" : "",
					  entry->is_directory ? "DIR" : "FILE",
					  text_escape(entry->name, name, sizeof(name)));
	}

	const size_t more = page->count - shown + page->left_out;
	const int r = call_add_text(call, text);
	if (r < 0 || more == 0)
		return r;
	return call_add_format(
		call, "[%zu more. Call again with cursor set to the last name above.]", more);
}

static int list_directory(struct call *call)
{
	const size_t limit = (size_t)call_integer(call, "limit", 0);
	char path[PATH_MAX];

	int r = workspace_path(call, "path", path);
	if (r < 0)
		return r;

	auto_free char *cursor = strdup(call_string(call, "cursor") ?: "");
	auto_free struct entry *entries = reallocarray(NULL, 2 * limit, sizeof(*entries));
	if (!cursor || !entries)
		return -ENOMEM;

	struct page page = { .after = text_unescape(cursor), .limit = limit, .entries = entries };
	r = page_read(call, path, &page);
	if (r < 0)
		return call_fail_errno(call, r, path);

	page_trim(&page);
	return page_report(call, &page);
}

const struct tool tool_list_directory = {
	.name = "list_directory",
	.description = "List a directory by name, one \"[FILE] name\" or \"[DIR] name\" a line. A "
		       "link counts as a file. \\xHH stands for a byte, here and in paths.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = list_directory,
};
