#include "checks/python/scopes.h"

static const char *const comprehensions[] = {
	"list_comprehension",
	"set_comprehension",
	"dictionary_comprehension",
	"generator_expression",
	NULL,
};
static const char *const definitions[] = { "function_definition", "class_definition", "lambda",
					   NULL };
static const char *const parameter_lists[] = { "parameters", "lambda_parameters", NULL };

/* What a name that is bound may be wrapped in. */
static const char *const groups[] = {
	"pattern_list",
	"tuple_pattern",
	"list_pattern",
	"list_splat_pattern",
	"dictionary_splat_pattern",
	"tuple",
	"list",
	"parenthesized_expression",
	"dotted_name",
	NULL,
};

/* The roles other than use, by the parent's type and the name's field in it; NULL for any. */
static const struct {
	const char *parent;
	const char *field;
	enum role role;
} places[] = {
	{ "attribute", "attribute", ROLE_NONE },
	{ "keyword_argument", "name", ROLE_NONE },
	{ "import_from_statement", "module_name", ROLE_NONE },
	{ "relative_import", NULL, ROLE_NONE },
	{ "aliased_import", "name", ROLE_NONE },
	{ "aliased_import", "alias", ROLE_BINDING },
	{ "import_from_statement", NULL, ROLE_BINDING },
	{ "import_statement", NULL, ROLE_BINDING },
	{ "assignment", "left", ROLE_BINDING },
	{ "augmented_assignment", "left", ROLE_BINDING },
	{ "for_statement", "left", ROLE_BINDING },
	{ "for_in_clause", "left", ROLE_BINDING },
	{ "named_expression", "name", ROLE_BINDING },
	{ "function_definition", "name", ROLE_BINDING },
	{ "class_definition", "name", ROLE_BINDING },
	{ "default_parameter", "name", ROLE_BINDING },
	{ "typed_default_parameter", "name", ROLE_BINDING },
	{ "typed_parameter", NULL, ROLE_BINDING },
	{ "parameters", NULL, ROLE_BINDING },
	{ "lambda_parameters", NULL, ROLE_BINDING },
	{ "as_pattern_target", NULL, ROLE_BINDING },
	{ "case_pattern", NULL, ROLE_BINDING },
	{ "splat_pattern", NULL, ROLE_BINDING },
	{ "global_statement", NULL, ROLE_BINDING },
};

uint32_t scopes_next(const struct mention *mention, size_t *level)
{
	const bool is_innermost = *level == 0;

	while (++*level < mention->depth) {
		const TSNode node = mention_node(mention, *level);

		if (!is_innermost && node_is(node, "class_definition"))
			continue;
		if (node_is_any(node, comprehensions) ||
		    (node_is_any(node, definitions) &&
		     mention_is_field(mention, *level - 1, "body")))
			return ts_node_start_byte(node) + 1;
	}
	return SCOPE_MODULE;
}

/* LEVEL is that of the node which binds the name. */
static uint32_t scope_of_binding(const struct mention *mention, size_t level)
{
	if (node_is(mention_node(mention, level), "global_statement"))
		return SCOPE_MODULE;
	for (size_t i = level; i <= level + 1; i++) {
		if (node_is_any(mention_node(mention, i), parameter_lists))
			return node_span(mention_node(mention, i + 1)).start + 1;
	}
	return scopes_next(mention, &(size_t){ 0 });
}

enum role scopes_role(const struct mention *mention, uint32_t *ret_scope)
{
	const TSNode parent = mention_node(mention, 1);
	size_t level = 0;

	if (node_is(parent, "dotted_name") &&
	    !ts_node_eq(node_first(parent), mention_node(mention, 0)))
		return ROLE_NONE;
	while (node_is_any(mention_node(mention, level + 1), groups))
		level++;

	for (size_t i = 0; i < COUNT_OF(places); i++) {
		if (node_is(mention_node(mention, level + 1), places[i].parent) &&
		    (!places[i].field || mention_is_field(mention, level, places[i].field))) {
			*ret_scope = scope_of_binding(mention, level + 1);
			return places[i].role;
		}
	}
	return ROLE_USE;
}
