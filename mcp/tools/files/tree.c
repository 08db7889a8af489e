/* The tools directory_tree and search_files, which list a tree in pages. */
#include "mcp/tools/call.h"
#include "mcp/tools/walk.h"
#include "mcp/tools/workspace.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* One call's share of a listing that may be too long for one result. */

/* The walk of a listing, by the arguments path, excludePatterns, cursor and limit. */
struct tree_page {
	struct tool_walk walk;
	struct globs exclusions;
	struct skips unreadable;
	char cursor[PATH_MAX];

	FILE *out; /* for the listing's text */
	char *text;
	size_t length;

	int64_t room;	     /* in entries */
	char last[PATH_MAX]; /* the latest of them */
	bool is_cut;
};

#define auto_tree_page scoped(tree_page_release)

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

/* PAGE starts zeroed. */
static int tree_page_start(struct tree_page *page, struct call *call)
{
	char path[PATH_MAX];

	page->walk.call = call;
	page->walk.exclusions = &page->exclusions;
	page->room = call_integer(call, "limit", 0);
	page->out = open_memstream(&page->text, &page->length);
	if (!page->out)
		return -ENOMEM;

	int r = workspace_path(call, "path", path);
	if (r < 0)
		return r;
	r = globs_add_argument(&page->exclusions, call, "excludePatterns",
			       GLOBS_STARLESS_ANYWHERE | GLOBS_EXCLUDING);
	if (r < 0)
		return r;
	r = walk_start(&page->walk, path);
	if (r < 0)
		return r;
	return resume(page, call);
}

/* Counts the walk's entry. False if that is one too many, and the walk is to stop. */
static bool tree_page_admit(struct tree_page *page)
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

/* Answers with the text or else IF_EMPTY, then with what could not be read and how to go on. */
static int tree_page_reply(struct tree_page *page, const char *if_empty)
{
	struct call *call = page->walk.call;

	if (fflush(page->out) != 0 || ferror(page->out))
		return -ENOMEM;

	int r = call_add_text(call, page->length > 0 ? page->text : if_empty);
	if (r == 0)
		r = skips_to_text(&page->unreadable, call, "These directories could not be read:");
	if (r < 0 || !page->is_cut)
		return r;
	return call_add_format(call, "[More follow. Narrow the call, or repeat it with cursor=%s]",
			       workspace_show(call, page->last).text);
}

static void tree_page_release(struct tree_page *page)
{
	fclose_scoped(&page->out);
	free(page->text);
	skips_release(&page->unreadable);
	globs_release(&page->exclusions);
	walk_release(&page->walk);
}

/* The JSON is printed as the walk goes, laid out as by JSON.stringify(tree, null, 2). */

/* Indentation grows with depth, and a continued listing repeats the way to its cursor. */
#define MAX_DEPTH 100

struct tree_printer {
	FILE *out;
	unsigned depth;	      /* how many arrays are open */
	bool is_empty;	      /* the innermost of them */
	bool awaits_children; /* a folder is open, and may yet turn out to be unreadable */
};

/* Level 1 is an entry of the outermost array, and level 2 its members. */
static void start_line(const struct tree_printer *printer, unsigned level)
{
	fprintf(printer->out, "\n%*s", (int)(2 * level), "");
}

static void open_entry(struct tree_printer *printer, const char *name, bool is_folder)
{
	char escaped[TEXT_ESCAPED_SIZE(NAME_MAX)];

	fputs(printer->is_empty ? "" : ",", printer->out);
	printer->is_empty = false;
	start_line(printer, 2 * printer->depth - 1);
	fputc('{', printer->out);

	start_line(printer, 2 * printer->depth);
	fputs("\"name\": \"", printer->out);
	for (const char *at = text_escape(name, escaped, sizeof(escaped)); *at; at++) {
		if (*at == '"' || *at == '\\')
			fputc('\\', printer->out);
		fputc(*at, printer->out);
	}
	fputs("\",", printer->out);

	start_line(printer, 2 * printer->depth);
	fprintf(printer->out, "\"type\": \"%s\"", is_folder ? "directory" : "file");
}

static void close_entry(const struct tree_printer *printer)
{
	start_line(printer, 2 * printer->depth - 1);
	fputc('}', printer->out);
}

static void open_children(struct tree_printer *printer)
{
	fputc(',', printer->out);
	start_line(printer, 2 * printer->depth);
	fputs("\"children\": [", printer->out);
	printer->depth++;
	printer->is_empty = true;
}

static void close_array(struct tree_printer *printer)
{
	printer->depth--;
	if (!printer->is_empty)
		start_line(printer, 2 * printer->depth);
	fputc(']', printer->out);
	printer->is_empty = false;
	if (printer->depth > 0)
		close_entry(printer);
}

static int print_step(struct tree_page *page, struct tree_printer *printer, int64_t max_depth)
{
	struct tool_walk *walk = &page->walk;
	const bool awaited_children = printer->awaits_children;

	printer->awaits_children = false;
	if (walk->step == WALK_UNREADABLE) {
		close_entry(printer);
		return skips_add(&page->unreadable, walk->path, &walk->reason);
	}

	if (awaited_children)
		open_children(printer);
	if (walk->step == WALK_FOLDER_END) {
		close_array(printer);
		return 0;
	}

	const bool descends = walk->step == WALK_FOLDER && walk->depth < max_depth;
	if (!descends)
		walk_prune(walk);
	if ((walk->is_repeat && !descends) || !tree_page_admit(page))
		return 0;

	open_entry(printer, path_name(walk->path), walk->step == WALK_FOLDER);
	printer->awaits_children = descends;
	if (!descends)
		close_entry(printer);
	return 0;
}

static int directory_tree(struct call *call)
{
	const int64_t max_depth = MIN(call_integer(call, "depth", MAX_DEPTH), MAX_DEPTH);
	auto_tree_page struct tree_page page = { 0 };

	int r = tree_page_start(&page, call);
	if (r < 0)
		return r;

	struct tree_printer printer = { .out = page.out, .depth = 1, .is_empty = true };
	fputc('[', page.out);
	while (r >= 0 && !page.is_cut && (r = walk_next(&page.walk)) > 0)
		r = print_step(&page, &printer, max_depth);
	while (printer.depth > 0)
		close_array(&printer);
	if (r < 0)
		return r;
	return tree_page_reply(&page, "[]");
}

const struct tool tool_directory_tree = {
	.name = "directory_tree",
	.description = "A directory's tree as JSON: name, type, and children unless it was not "
		       "entered. A bare name in excludePatterns applies at any depth.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = directory_tree,
};

static int match_step(struct tree_page *page, const struct globs *wanted)
{
	struct tool_walk *walk = &page->walk;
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

	int r = globs_add_argument(&wanted, call, "pattern", GLOBS_ANCHORED);
	if (r == 0)
		r = tree_page_start(&page, call);
	while (r >= 0 && !page.is_cut && (r = walk_next(&page.walk)) > 0)
		r = match_step(&page, &wanted);
	if (r < 0)
		return r;
	return tree_page_reply(&page, "No matches found");
}

const struct tool tool_search_files = {
	.name = "search_files",
	.description = "Find files and directories by a glob on their path below path. *.c matches "
		       "the top level only, **/*.{c,h} any depth.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = search_files,
};
