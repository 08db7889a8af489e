#include "checks/python/values.h"

#include "checks/python/outline.h"

struct reader {
	const struct source_file *file;
	struct path_map *names;
	int outcome;
};

static void note(struct reader *reader, TSNode name)
{
	if (!path_map_put(reader->names, slice_key(node_text(reader->file, name)).text,
			  sizeof(struct path_key)))
		reader->outcome = -ENOMEM;
}

/* An alias has a capital, and no annotation other than TypeAlias. */
static bool assigns_value(const struct source_file *file, TSNode assignment)
{
	static const char *const literals[] = { "none", "string", "integer", NULL };
	const struct slice name = node_text(file, node_first(assignment));
	const TSNode annotation = node_field(assignment, "type");
	const TSNode value = node_field(assignment, "right");

	if (!node_exists(value))
		return false;
	if (node_is_any(value, literals) || !slice_is_capitalised(name))
		return true;
	return node_exists(annotation) &&
	       !slice_is(outline_last_name(file, annotation), "TypeAlias");
}

static bool step(TSNode node, void *context)
{
	struct reader *reader = context;

	if (node_is(node, "function_definition")) {
		note(reader, node_field(node, "name"));
		return false;
	}
	if (node_is(node, "assignment") && assigns_value(reader->file, node))
		note(reader, node_first(node));
	if (node_is(node, "import_statement")) {
		FOR_EACH_CHILD(item, node)
			note(reader,
			     node_is(item, "aliased_import") ? node_field(item, "alias") : item);
	}
	return node_is(node, "expression_statement") || outline_holds_statements(node);
}

int values_read(const struct source_file *file, struct path_map *names)
{
	struct reader reader = { file, names, 0 };

	node_walk(ts_tree_root_node(file->tree), step, &reader);
	return reader.outcome;
}

bool values_have(const struct path_map *names, struct slice name)
{
	return path_map_get(names, slice_key(name).text);
}
