#include "checks/security/injection/binders.h"

#define MAX_PATTERN_DEPTH 8

static TSNode either(TSNode first, TSNode second)
{
	return !node_exists(first) ? second : first;
}

/* NOLINTBEGIN(misc-no-recursion): MAX_PATTERN_DEPTH bounds it */
static void bind_pattern(struct flow *flow, TSNode target, struct binding binding, int depth);

/* Of the parts of a value, only those that an object's pattern picks by name are told apart. */
static void bind_parts(struct flow *flow, TSNode pattern, struct binding whole, int depth)
{
	const bool is_by_name = node_is(pattern, "object_pattern") && depth == 0;

	FOR_EACH_CHILD(child, pattern) {
		const bool is_pair = form_of(&flow->forms, child) == FORM_PAIR;
		struct binding part = whole;

		if (is_by_name)
			part.member = either(node_first(child), child);
		else
			part.kind = BINDING_PART;
		bind_pattern(flow, is_pair ? form_last(child) : child, part, depth + 1);
	}
}

static void bind_pattern(struct flow *flow, TSNode target, struct binding binding, int depth)
{
	if (depth > MAX_PATTERN_DEPTH)
		return;

	switch (form_of(&flow->forms, target)) {
	case FORM_NAME:
		flow_bind(flow, target, binding);
		break;
	case FORM_PATTERNS:
		bind_parts(flow, target, binding, depth);
		break;
	case FORM_PATTERN:
		bind_pattern(flow, either(node_field(target, "pattern"), node_first(target)),
			     binding, depth + 1);
		break;
	case FORM_SUBSCRIPT:
	case FORM_MEMBER:
		binding.kind = BINDING_ADDITION;
		bind_pattern(flow, node_first(target), binding, depth + 1);
		break;
	default:
		break;
	}
}
/* NOLINTEND(misc-no-recursion) */

static void bind_unknown(struct flow *flow, TSNode target)
{
	if (node_exists(target))
		bind_pattern(flow, target, (struct binding){ .since = ts_node_end_byte(target) },
			     0);
}

static void note_assignment(struct flow *flow, TSNode node, enum binding_kind kind)
{
	const TSNode value = either(node_field(node, "right"), node_field(node, "value"));
	const struct binding binding = { .kind = kind,
					 .value = value,
					 .since = ts_node_end_byte(node) };

	if (node_exists(value))
		bind_pattern(flow, node_first(node), binding, 0);
}

static void note_declaration(struct flow *flow, TSNode node)
{
	FOR_EACH_CHILD(declarator, node) {
		const TSNode name = node_field(declarator, "name");
		struct binding binding = { .value = node_field(declarator, "value"),
					   .since = ts_node_end_byte(declarator),
					   .is_of_block = node_is(node, "lexical_declaration") };

		/* A name without a value hides an outer one, and holds nothing so far. */
		if (!node_exists(binding.value)) {
			binding.is_weighed = true;
			binding.kind = BINDING_PART;
		}
		bind_pattern(flow, name, binding, 0);
	}
}

/* The variable of a comprehension is used before it is bound. */
static void note_loop(struct flow *flow, TSNode node)
{
	const bool is_clause = node_is(node, "for_in_clause");
	const TSNode source = node_field(node, "right");

	if (!node_exists(source))
		return;
	bind_pattern(flow, node_field(node, "left"),
		     (struct binding){ .kind = BINDING_PART,
				       .value = source,
				       .since = is_clause ? 0 : ts_node_end_byte(source) },
		     0);
}

/* What is put into a list, which may be joined later. */
static void note_call(struct flow *flow, TSNode node)
{
	const TSNode callee = node_field(node, "function");

	if (form_of(&flow->forms, callee) == FORM_MEMBER &&
	    form_reads(&flow->forms, form_last(callee),
		       "append extend insert add update push unshift"))
		bind_pattern(flow, node_first(callee),
			     (struct binding){ .kind = BINDING_ADDITION,
					       .value = node_field(node, "arguments"),
					       .since = ts_node_end_byte(node) },
			     0);
}

static void note_python_import(struct flow *flow, TSNode node)
{
	scoped(children_end) struct children children = children_of(node);
	const bool is_from = node_is(node, "import_from_statement");
	const TSNode none = { 0 };
	TSNode module = none;

	if (is_from)
		children_next(&children, &module);
	for (TSNode child; children_next(&children, &child);) {
		const TSNode name = either(node_field(child, "name"), child);

		flow_bind(flow, either(node_field(child, "alias"), child),
			  (struct binding){ .kind = BINDING_IMPORT,
					    .value = is_from ? module : name,
					    .member = is_from ? name : none,
					    .since = ts_node_end_byte(node) });
	}
}

/* Goes down through the clause to each name. These imports hold from the file's start. */
/* NOLINTNEXTLINE(misc-no-recursion): the grammar nests these three deep */
static void note_script_import(struct flow *flow, TSNode node, TSNode module)
{
	struct binding binding = { .kind = BINDING_IMPORT,
				   .value = either(node_field(node, "source"), module) };

	if (node_is(node, "import_specifier")) {
		binding.member = node_field(node, "name");
		flow_bind(flow, either(node_field(node, "alias"), binding.member), binding);
		return;
	}
	FOR_EACH_CHILD(child, node) {
		if (form_of(&flow->forms, child) == FORM_NAME)
			flow_bind(flow, child, binding);
		else if (strstr(ts_node_type(child), "import") &&
			 !node_is(child, "import_attribute"))
			note_script_import(flow, child, binding.value);
	}
}

void binders_note(struct flow *flow, TSNode node, enum form form)
{
	switch (form) {
	case FORM_FUNCTION:
		bind_unknown(flow,
			     either(node_field(node, "parameters"), node_field(node, "parameter")));
		break;
	case FORM_ALIAS:
		bind_unknown(flow, either(node_first(node), node));
		break;
	case FORM_ASSIGNMENT:
		note_assignment(flow, node, BINDING_VALUE);
		break;
	case FORM_ADDITION:
		note_assignment(flow, node, BINDING_ADDITION);
		break;
	case FORM_DECLARATION:
		note_declaration(flow, node);
		break;
	case FORM_LOOP:
		note_loop(flow, node);
		break;
	case FORM_CALL:
		note_call(flow, node);
		break;
	case FORM_IMPORT:
		if (flow->forms.is_python)
			note_python_import(flow, node);
		else
			note_script_import(flow, node, (TSNode){ 0 });
		break;
	default:
		break;
	}
}

void binders_note_definition(struct flow *flow, TSNode node)
{
	bind_unknown(flow, node_field(node, "name"));
}
