#include "checks/python/exports.h"

#include "checks/python/mentions.h"

struct reader {
	const struct source_file *file;
	struct exports *exports;
	bool is_computed;
	int outcome;
};

static bool read_names(TSNode node, void *context)
{
	static const char *const literals[] = { "list",
						"tuple",
						"expression_list",
						"parenthesized_expression",
						"argument_list",
						"binary_operator",
						NULL };
	struct reader *reader = context;

	if (node_is_any(node, literals) || ts_node_is_extra(node))
		return true;
	if (!node_is(node, "string")) {
		reader->is_computed |= !slice_is(node_text(reader->file, node), "__all__");
		return false;
	}

	const struct slice name = node_text(reader->file, ts_node_named_child(node, 1));

	if (!path_map_put(&reader->exports->names, slice_key(name).text, sizeof(struct path_key)))
		reader->outcome = -ENOMEM;
	return false;
}

/* __all__ = ..., __all__ += ..., or __all__.extend(...) and the like. */
static int read_change(const struct mention *mention, void *context)
{
	static const char *const assignments[] = { "assignment", "augmented_assignment", NULL };
	struct reader *reader = context;
	const TSNode parent = mention_node(mention, 1);

	if (node_is_any(parent, assignments) && mention_is_field(mention, 0, "left")) {
		reader->exports->are_listed = true;
		node_walk(node_field(parent, "right"), read_names, reader);
	} else if (node_is(parent, "attribute") && mention_is_field(mention, 0, "object")) {
		node_walk(node_field(mention_node(mention, 2), "arguments"), read_names, reader);
	}
	return reader->outcome;
}

int exports_read(const struct source_file *file, struct exports *ret_exports)
{
	const struct words words = { { slice_of("__all__") }, 1 };
	struct reader reader = { .file = file, .exports = ret_exports };

	*ret_exports = (struct exports){ 0 };
	if (!strstr(file->text, "__all__"))
		return 0;

	const int r = mentions_visit(file, &words, read_change, &reader);

	ret_exports->are_listed &= !reader.is_computed;
	return r;
}

bool exports_have(const struct exports *exports, struct slice name)
{
	return !exports->are_listed || path_map_get(&exports->names, slice_key(name).text);
}
