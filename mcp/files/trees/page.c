#include "mcp/files/trees/page.h"

#include "mcp/workspace.h"
#include "shared/fs/path.h"

/* Leaves room for the entry that crosses it, and for closing what is open. */
#define FULL_BYTES ((long)(CALL_MAX_TEXT_BYTES - 64 * KIB))

static int resume(struct tree_page *page, struct call *call)
{
	if (!*(call_string(call, "cursor") ?: ""))
		return 0;

	const int r = workspace_path(call, "cursor", page->cursor);
	if (r < 0)
		return r;

	page->walk.after = path_below(page->cursor, page->walk.path);
	if (!page->walk.after)
		return call_fail(call, "VALIDATION_ERROR", "pass the one that the last result gave",
				 "the cursor is not a path under %s", page->walk.path);
	return 0;
}

int tree_page_start(struct tree_page *page, struct call *call)
{
	char path[PATH_MAX];

	page->walk.call = call;
	page->walk.exclusions = &page->exclusions;
	page->room = call_integer(call, "limit", 0);
	page->out = open_memstream(&page->text, &page->length);
	if (!page->out)
		return -ENOMEM;

	int r = workspace_path(call, "path", path);
	r = r
		    ?: globs_add_argument(&page->exclusions, call, "excludePatterns",
					  GLOBS_STARLESS_ANYWHERE | GLOBS_EXCLUDING);
	r = r ?: walk_start(&page->walk, path);
	return r ?: resume(page, call);
}

bool tree_page_admit(struct tree_page *page)
{
	if (page->walk.is_repeat)
		return true;

	page->is_cut = page->room == 0 || ftell(page->out) > FULL_BYTES;
	if (page->is_cut)
		return false;

	page->room--;
	strcpy(page->last, page->walk.path);
	return true;
}

int tree_page_reply(struct tree_page *page, const char *if_empty)
{
	struct call *call = page->walk.call;

	if (fflush(page->out) != 0 || ferror(page->out))
		return -ENOMEM;

	int r = call_add_text(call, page->length > 0 ? page->text : if_empty);
	r = r ?: skips_to_text(&page->unreadable, call, "These directories could not be read:");
	if (r < 0 || !page->is_cut)
		return r;
	return call_add_format(call, "[More follow. Narrow the call, or repeat it with cursor=%s]",
			       workspace_show(call, page->last).text);
}

void tree_page_release(struct tree_page *page)
{
	fclose_scoped(&page->out);
	free(page->text);
	skips_release(&page->unreadable);
	globs_release(&page->exclusions);
	walk_release(&page->walk);
}
