/* Python's syntax errors that the grammar lets pass: Python 2, and most faults of indentation. */
#include "checks/core/check.h"

#include <unistr.h>

#include "checks/python/mentions.h"
#include "checks/python/outline.h"
#include "checks/python/python.h"

/* The blanks before NODE; false if it does not begin a line. A form feed starts the count anew. */
static bool find_indent(const struct source_file *file, TSNode node, struct slice *ret_indent)
{
	const char *end = file->text + ts_node_start_byte(node);
	const char *start = end;

	while (start > file->text && (start[-1] == ' ' || start[-1] == '\t'))
		start--;
	*ret_indent = (struct slice){ start, end - start };
	if (start == file->text || start[-1] == '\f')
		return true;
	return start[-1] == '\n';
}

/* Whether NODE's line only continues the one before. */
static bool follows_backslash(const struct source_file *file, TSNode previous, struct slice indent)
{
	const uint32_t line_start = indent.start - file->text;

	return line_start >= 2 && indent.start[-2] == '\\' &&
	       node_is(previous, "line_continuation");
}

static bool is_aligned_part(TSNode parent, TSNode child)
{
	static const char *const parts[] = {
		"elif_clause",	       "else_clause",	 "except_clause",
		"except_group_clause", "finally_clause", NULL,
	};
	static const char *const wholes[] = { "block", "module", "decorated_definition", NULL };

	return node_is_any(parent, wholes) || node_is_any(child, parts);
}

/* All statements of a block, and all clauses of a statement, start in one column. */
static void check_alignment(struct check *check, TSNode node)
{
	const struct source_file *file = check->file;
	struct slice expected = slice_of("");
	struct slice indent;

	if (!node_is(node, "module") &&
	    !find_indent(file, node_is(node, "block") ? node_first(node) : node, &expected))
		return;

	FOR_EACH_CHILD(child, node) {
		if (!is_aligned_part(node, child) || !find_indent(file, child, &indent) ||
		    slice_equal(indent, expected) ||
		    follows_backslash(file, ts_node_prev_sibling(child), indent))
			continue;
		syntax_report(check, node_span(child),
			      indent.length == expected.length ? "Tabs and spaces are mixed"
							       : "Unexpected indentation");
		return;
	}
}

/* The grammar takes such a keyword for a name, and what follows its colon for a type. */
static bool is_stray_clause(const struct source_file *file, TSNode node)
{
	static const char *const keywords[] = { "else", "elif", "except", "finally", NULL };
	const char *start = file->text + ts_node_start_byte(node);

	return node_is(node, "expression_statement") &&
	       slice_is_any((struct slice){ start, word_end(start) - start }, keywords);
}

static const char *fault_of(const struct source_file *file, TSNode node)
{
	if (node_is(node, "block") && !node_exists(node_first(node)))
		return "Expected an indented block";
	if (is_stray_clause(file, node))
		return "This clause belongs to no statement";
	if (node_is(node, "print_statement") && !node_is(node_first(node), "chevron"))
		return "`print` needs parentheses";
	if (node_is(node, "exec_statement"))
		return "`exec` needs parentheses";
	if (node_is(node, "raise_statement") && node_is(node_first(node), "expression_list"))
		return "`raise` takes one exception";
	return NULL;
}

static bool check_statement(TSNode node, void *context)
{
	struct check *check = context;
	const char *fault = fault_of(check->file, node);

	if (fault)
		syntax_report(check, node_span(node), fault);
	if (fault || !outline_holds_statements(node))
		return false;

	check_alignment(check, node);
	return true;
}

void python_check_syntax(struct check *check)
{
	const struct source_file *file = check->file;
	const uint8_t *text = (const uint8_t *)file->text;
	const uint8_t *stray = u8_check(text, file->length);

	if (stray)
		syntax_report(check, (struct span){ stray - text, stray - text + 1 },
			      "This is not UTF-8; save the file so, or add a coding line");
	/* After an error the tree's blocks are guesses. */
	if (!ts_node_has_error(ts_tree_root_node(file->tree)))
		node_walk(ts_tree_root_node(file->tree), check_statement, check);
}
