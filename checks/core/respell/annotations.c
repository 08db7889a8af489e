#include "checks/core/respell/annotations.h"

#include "checks/core/node.h"

static bool ends_annotation(const char *rest)
{
	rest += strspn(rest, " \t");
	return *rest == '=' ? rest[1] != '=' : strchr(",:;)]#\n", *rest) != NULL;
}

static bool step(TSNode node, void *context)
{
	char *text = context;
	const struct span span = node_span(node);

	if (!node_is(node, "type") || span.start < 2 || text[span.start - 1] != ' ' ||
	    !strchr(":>=", text[span.start - 2]))
		return true;

	if (ts_node_has_error(node) || !ends_annotation(text + span.end))
		text[span.start - 1] = '+';
	return false;
}

void respell_python_annotations(char *text, const TSTree *tree)
{
	node_walk(ts_tree_root_node(tree), step, text);
}
