#include "mcp/files/toolset.h"
#include "mcp/files/trees/page.h"
#include "mcp/workspace.h"

static int visit(struct tree_page *page, const struct globs *wanted)
{
	struct walk *walk = &page->walk;
	const bool is_folder = walk->step == WALK_FOLDER;

	if (walk->step == WALK_UNREADABLE)
		return skips_add(&page->unreadable, walk->path, &walk->reason);
	if (walk->step == WALK_FOLDER_END)
		return 0;

	if (is_folder && !globs_lead_through(wanted, walk->relative))
		walk_prune(walk);
	if (!walk->is_repeat && globs_match(wanted, walk->relative, is_folder) &&
	    tree_page_admit(page))
		fprintf(page->out, "%s%s", ftell(page->out) > 0 ? "\n" : "",
			workspace_show(walk->call, walk->path).text);
	return 0;
}

static int search_files(struct call *call)
{
	auto_tree_page struct tree_page page = { 0 };
	auto_globs struct globs wanted = { 0 };

	int r = globs_add_argument(&wanted, call, "pattern", GLOBS_ANCHORED)
			?: tree_page_start(&page, call);
	while (r >= 0 && !page.is_cut && (r = walk_next(&page.walk)) > 0)
		r = visit(&page, &wanted);
	return r ?: tree_page_reply(&page, "No matches found");
}

const struct tool tool_search_files = {
	.name = "search_files",
	.description = "Find files and directories by a glob on their path below path. *.c matches "
		       "the top level only, **/*.{c,h} any depth.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = search_files,
};
