#include "checks/core/syntax.h"

/* The message never quotes the code, which may hold a secret. */
static bool visit(TSNode node, void *context)
{
	const struct offence offence = { &check_rules[RULE_SYNTAX_ERROR], .span = node_span(node) };

	if (ts_node_is_missing(node))
		check_report(context, &offence, "Expected `%s`", ts_node_type(node));
	else if (node_is(node, "ERROR"))
		check_report(context, &offence, "Invalid syntax");
	else
		return ts_node_has_error(node);
	return false;
}

void syntax_check(struct check *check)
{
	node_walk(ts_tree_root_node(check->file->tree), visit, check);
}
