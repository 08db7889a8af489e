/* Walks a Python module's classes and functions, with their decorators and parameters. */
#include "checks/python/outline.h"

#define MAX_NESTING 100 /* as in Python */

static const struct {
	const char *name;
	enum decorator decorator;
} known_decorators[] = {
	{ "staticmethod", DECORATOR_STATIC },	    { "overload", DECORATOR_OVERLOAD },
	{ "override", DECORATOR_OVERRIDE },	    { "property", DECORATOR_PROPERTY },
	{ "cached_property", DECORATOR_PROPERTY },  { "getter", DECORATOR_PROPERTY },
	{ "abstractproperty", DECORATOR_PROPERTY }, { "DynamicClassAttribute", DECORATOR_PROPERTY },
	{ "setter", DECORATOR_ACCESSOR },	    { "deleter", DECORATOR_ACCESSOR },
	{ "abstractmethod", DECORATOR_ABSTRACT },   { "no_type_check", DECORATOR_UNCHECKED },
};

struct outline_walker {
	const struct source_file *file;
	void (*visit)(const struct python_definition *definition, void *context);
	void *context;
	struct python_definition open[MAX_NESTING];
	size_t depth;
	unsigned decorators;	 /* of the definition that comes next */
	struct slice overloaded; /* the last function's name, if that was an overload */
};

bool outline_holds_statements(TSNode node)
{
	static const char *const holders[] = {
		"block",
		"module",
		"if_statement",
		"elif_clause",
		"else_clause",
		"for_statement",
		"while_statement",
		"try_statement",
		"except_clause",
		"except_group_clause",
		"finally_clause",
		"with_statement",
		"match_statement",
		"case_clause",
		"function_definition",
		"class_definition",
		"decorated_definition",
		"ERROR",
		NULL,
	};

	return node_is_any(node, holders);
}

TSNode outline_unwrap(TSNode node)
{
	while (node_is(node, "type") || node_is(node, "parenthesized_expression"))
		node = node_first(node);
	return node;
}

struct slice outline_last_name(const struct source_file *file, TSNode expression)
{
	static const char *const applications[] = { "call", "subscript", "generic_type", NULL };

	expression = outline_unwrap(expression);
	if (node_is_any(expression, applications))
		expression = node_first(expression);
	if (node_is(expression, "attribute"))
		expression = node_field(expression, "attribute");
	return node_is(expression, "identifier") ? node_text(file, expression) : slice_of("");
}

unsigned outline_decorators(const struct source_file *file, TSNode parent)
{
	unsigned decorators = 0;

	if (!node_is(parent, "decorated_definition"))
		return 0;
	FOR_EACH_CHILD(child, parent) {
		if (!node_is(child, "decorator"))
			break;

		const struct slice name = outline_last_name(file, node_first(child));

		for (size_t i = 0; i < COUNT_OF(known_decorators); i++) {
			if (slice_is(name, known_decorators[i].name))
				decorators |= known_decorators[i].decorator;
		}
	}
	return decorators;
}

static bool enter_definition(struct outline_walker *walker, TSNode node, bool is_class)
{
	while (walker->depth > 0 &&
	       ts_node_end_byte(walker->open[walker->depth - 1].node) <= ts_node_start_byte(node))
		walker->depth--;
	if (walker->depth == MAX_NESTING)
		return false;

	struct python_definition *definition = &walker->open[walker->depth];

	*definition = (struct python_definition){
		.node = node,
		.name_node = node_field(node, "name"),
		.first_parameter = node_first(node_field(node, "parameters")),
		.parent = walker->depth++ > 0 ? definition - 1 : NULL,
		.decorators = walker->decorators,
		.is_class = is_class,
	};
	definition->name = node_text(walker->file, definition->name_node);

	const bool is_overload = definition->decorators & DECORATOR_OVERLOAD;

	definition->is_implementation =
		!is_overload && slice_equal(definition->name, walker->overloaded);
	walker->overloaded = is_overload ? definition->name : slice_of("");
	walker->decorators = 0;
	walker->visit(definition, walker->context);
	return true;
}

static bool visit_statement(TSNode node, void *context)
{
	struct outline_walker *walker = context;
	const bool is_class = node_is(node, "class_definition");

	if (is_class || node_is(node, "function_definition"))
		return enter_definition(walker, node, is_class);
	if (node_is(node, "decorated_definition"))
		walker->decorators = outline_decorators(walker->file, node);
	return outline_holds_statements(node);
}

void outline_visit(const struct source_file *file,
		   void (*visit)(const struct python_definition *definition, void *context),
		   void *context)
{
	struct outline_walker walker = {
		.file = file, .visit = visit, .context = context, .overloaded = slice_of("")
	};

	node_walk(ts_tree_root_node(file->tree), visit_statement, &walker);
}

static bool has_receiver(const struct python_definition *function)
{
	return function->parent && function->parent->is_class &&
	       !(function->decorators & DECORATOR_STATIC);
}

bool outline_parameter(const struct source_file *file, const struct python_definition *function,
		       TSNode child, struct python_parameter *ret_parameter)
{
	static const char *const wrappers[] = { "typed_parameter", "default_parameter",
						"typed_default_parameter", NULL };
	const TSNode node = node_is_any(child, wrappers) ? node_first(child) : child;
	const bool takes_keywords = node_is(node, "dictionary_splat_pattern");
	const bool is_starred = takes_keywords || node_is(node, "list_splat_pattern");
	const TSNode name = is_starred ? node_first(node) : node;

	*ret_parameter = (struct python_parameter){
		.node = node,
		.name = node_text(file, name),
		.annotation = node_field(child, "type"),
		.is_receiver = !is_starred && has_receiver(function) &&
			       ts_node_eq(child, function->first_parameter),
		.takes_keywords = takes_keywords,
	};
	return node_is(name, "identifier");
}
