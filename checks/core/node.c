/* Walking a tree-sitter tree by cursor. */
#include "checks/core/node.h"

bool node_is_any(TSNode node, const char *const *types)
{
	const char *type = node_exists(node) ? ts_node_type(node) : "";

	while (*types && (**types != *type || strcmp(*types, type) != 0))
		types++;
	return *types;
}

TSNode node_first(TSNode node)
{
	const uint32_t count = node_exists(node) ? ts_node_named_child_count(node) : 0;
	const TSNode first = count > 0 ? ts_node_named_child(node, 0) : (TSNode){ 0 };

	if (count == 0 || !ts_node_is_extra(first))
		return first;
	FOR_EACH_CHILD(child, node)
		return child;
	return (TSNode){ 0 };
}

struct children children_of(TSNode node)
{
	struct children children = { 0 };

	if (node_exists(node)) {
		children.cursor = ts_tree_cursor_new(node);
		children.has_more = ts_tree_cursor_goto_first_child(&children.cursor);
	}
	return children;
}

bool children_next(struct children *children, TSNode *ret_child)
{
	while (children->has_more) {
		*ret_child = ts_tree_cursor_current_node(&children->cursor);
		children->has_more = ts_tree_cursor_goto_next_sibling(&children->cursor);
		if (ts_node_is_named(*ret_child) && !ts_node_is_extra(*ret_child))
			return true;
	}
	return false;
}

void children_end(struct children *children)
{
	if (children->cursor.tree)
		ts_tree_cursor_delete(&children->cursor);
}

void node_walk(TSNode node, bool (*visit)(TSNode node, void *context), void *context)
{
	if (!node_exists(node))
		return;

	scoped(ts_tree_cursor_delete) TSTreeCursor cursor = ts_tree_cursor_new(node);

	for (;;) {
		node = ts_tree_cursor_current_node(&cursor);
		if ((ts_node_is_named(node) || ts_node_is_missing(node)) && visit(node, context) &&
		    ts_tree_cursor_goto_first_child(&cursor))
			continue;
		while (!ts_tree_cursor_goto_next_sibling(&cursor)) {
			if (!ts_tree_cursor_goto_parent(&cursor))
				return;
		}
	}
}
