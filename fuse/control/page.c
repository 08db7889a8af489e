#include "fuse/control/page.h"

#include <stdarg.h>

#include "policy/fs_change.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

#define MAX_LINE_BYTES (2 * PATH_MAX + 256)
#define CUT_MARK " [cut]"

/* Returns the length. */
static size_t escape_line(const char *bytes, size_t length, char *escaped, size_t size)
{
	char line[MAX_LINE_BYTES + 1];
	char *rest = line;
	size_t used = 0;

	snprintf(line, sizeof(line), "%.*s", (int)MIN(length, MAX_LINE_BYTES), bytes);
	const bool is_cut = strlen(line) < length;
	while (rest) {
		used += strlen(text_escape(strsep(&rest, "\t"), escaped + used, size - used));
		if (rest)
			escaped[used++] = '\t';
	}
	return (size_t)(stpcpy(escaped + used, is_cut ? CUT_MARK "\n" : "\n") - escaped);
}

void page_add_line(struct page *page, const char *bytes, size_t length)
{
	char escaped[TEXT_ESCAPED_SIZE(MAX_LINE_BYTES) + sizeof(CUT_MARK "\n")];

	if (page->lines++ < page->skipped || page->next)
		return;

	const size_t size = escape_line(bytes, length, escaped, sizeof(escaped));
	if (page->size + size >= sizeof(page->text)) {
		page->next = page->lines - 1;
		return;
	}
	memcpy(page->text + page->size, escaped, size + 1);
	page->size += size;
}

void page_add_format(struct page *page, const char *format, ...)
{
	char line[MAX_LINE_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	page_add_line(page, line, strlen(line));
}

const char *page_show(const struct page *page, const char *path)
{
	struct guard *guard = page->exchange->guard;
	const char *below = path_below(path, page->exchange->connection->folder);
	char tidy[PATH_MAX];

	text_copy(tidy, sizeof(tidy), text_equal(path, "./") || text_equal(path, ".") ? "" : path);
	if (text_ends_with(tidy, "/"))
		tidy[strlen(tidy) - 1] = '\0';

	guard_lock(guard);
	const bool is_readable =
		policy_refresh(guard->policy) == 0 && fs_change_may_read(guard->policy, tidy);
	guard_unlock(guard);
	return is_readable && below ? path_or_dot(below) : NULL;
}

static void add_action(struct page *page, const struct undo_action *action)
{
	const char *name = action_names[action->kind];
	const char *path = page_show(page, action->path);
	const char *other = action->other ? page_show(page, action->other) : NULL;

	if (!path && !action->reason)
		return;

	path = path ?: "a protected path";
	if (other && action->reason)
		page_add_format(page, "%s %s: it goes with %s: %s", name, path, other,
				action->reason);
	else if (action->reason)
		page_add_format(page, "%s %s: %s", name, path, action->reason);
	else if (other)
		page_add_format(page, "%s %s -> %s", name, other, path);
	else
		page_add_format(page, "%s %s", name, path);
}

void page_add_actions(struct page *page, const struct undo_plan *plan, bool only_left)
{
	/* What was left comes first, since the page may not hold it all. */
	for (size_t i = 0; i < plan->action_count; i++)
		if (plan->actions[i].reason)
			add_action(page, &plan->actions[i]);
	for (size_t i = 0; !only_left && i < plan->action_count; i++)
		if (!plan->actions[i].reason)
			add_action(page, &plan->actions[i]);
}

int page_finish(const struct page *page)
{
	cJSON *reply = page->exchange->reply;

	return cJSON_AddStringToObject(reply, "text", page->text) &&
			       cJSON_AddNumberToObject(reply, "lines", (double)page->lines) &&
			       (!page->next ||
				cJSON_AddNumberToObject(reply, "next", (double)page->next))
		       ? 0
		       : -ENOMEM;
}
