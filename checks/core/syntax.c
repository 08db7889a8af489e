#include "checks/core/syntax.h"

#include "shared/text/text.h"

void syntax_report(struct check *check, struct span span, const char *message)
{
	const struct span line =
		source_line(check->file, source_line_number(check->file, span.start));
	const struct offence offence = { &check_rules[RULE_SYNTAX_ERROR],
					 .span = { span.start, MIN(span.end, line.end) } };

	check->has_syntax_error = true;
	check_report(check, &offence, "%s", message);
}

static bool is_sound_statement(TSNode node)
{
	const char *type = ts_node_type(node);

	return !ts_node_has_error(node) &&
	       (text_ends_with(type, "_statement") || text_ends_with(type, "_definition") ||
		text_ends_with(type, "_declaration") || text_equal(type, "comment"));
}

/* What the parser gave up on often begins with whole statements, which are not at fault. */
static struct span fault_in(TSNode error)
{
	scoped(ts_tree_cursor_delete) TSTreeCursor cursor = ts_tree_cursor_new(error);
	struct span span = node_span(error);

	for (bool has_child = ts_tree_cursor_goto_first_child(&cursor); has_child;
	     has_child = ts_tree_cursor_goto_next_sibling(&cursor)) {
		const TSNode child = ts_tree_cursor_current_node(&cursor);

		span.start = ts_node_start_byte(child);
		if (!is_sound_statement(child))
			break;
	}
	return span;
}

/* The innermost fault is the likeliest cause. One that the grammar hides has no node of its own. */
static bool has_faulty_child(TSNode node)
{
	scoped(ts_tree_cursor_delete) TSTreeCursor cursor = ts_tree_cursor_new(node);
	bool has_child = ts_tree_cursor_goto_first_child(&cursor);

	while (has_child && !ts_node_has_error(ts_tree_cursor_current_node(&cursor)))
		has_child = ts_tree_cursor_goto_next_sibling(&cursor);
	return has_child;
}

static bool step(TSNode node, void *context)
{
	char message[64];

	if (!ts_node_has_error(node))
		return false;
	if (has_faulty_child(node))
		return true;

	if (ts_node_is_missing(node)) {
		snprintf(message, sizeof(message), "Expected `%s`", ts_node_type(node));
		syntax_report(context, node_span(node), message);
	} else {
		syntax_report(context, fault_in(node), "Invalid syntax");
	}
	return false;
}

void syntax_check(struct check *check)
{
	node_walk(ts_tree_root_node(check->file->tree), step, check);
}
