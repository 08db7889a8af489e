/* The JSON is printed as the walk goes, laid out as by JSON.stringify(tree, null, 2). */
#include "mcp/files/toolset.h"
#include "mcp/files/trees/page.h"
#include "shared/fs/path.h"
#include "shared/text/text.h"

/* Indentation grows with depth, and a continued listing repeats the way to its cursor. */
#define MAX_DEPTH 100

struct printer {
	FILE *out;
	unsigned depth;	      /* how many arrays are open */
	bool is_empty;	      /* the innermost of them */
	bool awaits_children; /* a folder is open, and may yet turn out to be unreadable */
};

/* Level 1 is an entry of the outermost array, and level 2 its members. */
static void start_line(const struct printer *printer, unsigned level)
{
	fprintf(printer->out, "\n%*s", (int)(2 * level), "");
}

static void open_entry(struct printer *printer, const char *name, bool is_folder)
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

static void close_entry(const struct printer *printer)
{
	start_line(printer, 2 * printer->depth - 1);
	fputc('}', printer->out);
}

static void open_children(struct printer *printer)
{
	fputc(',', printer->out);
	start_line(printer, 2 * printer->depth);
	fputs("\"children\": [", printer->out);
	printer->depth++;
	printer->is_empty = true;
}

static void close_array(struct printer *printer)
{
	printer->depth--;
	if (!printer->is_empty)
		start_line(printer, 2 * printer->depth);
	fputc(']', printer->out);
	printer->is_empty = false;
	if (printer->depth > 0)
		close_entry(printer);
}

static int visit(struct tree_page *page, struct printer *printer, int64_t max_depth)
{
	struct walk *walk = &page->walk;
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

	struct printer printer = { .out = page.out, .depth = 1, .is_empty = true };
	fputc('[', page.out);
	while (r >= 0 && !page.is_cut && (r = walk_next(&page.walk)) > 0)
		r = visit(&page, &printer, max_depth);
	while (printer.depth > 0)
		close_array(&printer);
	return r ?: tree_page_reply(&page, "[]");
}

const struct tool tool_directory_tree = {
	.name = "directory_tree",
	.description = "A directory's tree as JSON: name, type, and children unless it was not "
		       "entered. A bare name in excludePatterns applies at any depth.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = directory_tree,
};
