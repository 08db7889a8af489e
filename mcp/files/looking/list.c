#include "mcp/files/looking/page.h"
#include "mcp/files/toolset.h"

static void print_entry(FILE *stream, UNUSED const struct page_entry *entry, const char *name)
{
	fputs(name, stream);
}

static int list_directory(struct call *call)
{
	static const struct page_style style = { .print_entry = print_entry };
	auto_page struct page page = { 0 };

	return page_read(call, &page) ?: page_report(call, &page, &style);
}

const struct tool tool_list_directory = {
	.name = "list_directory",
	.description = "List a directory by name, one \"[FILE] name\" or \"[DIR] name\" a line. A "
		       "link counts as a file. \\xHH stands for a byte, here and in paths.",
	.effect = TOOL_READS,
	.path_argument = "path",
	.run = list_directory,
};
