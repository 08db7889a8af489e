/* Reads a file's blocks, bindings and calls in one walk, and answers what a name refers to. */
#include "checks/security/flow.h"

#include <string.h>

#include "shared/base/array.h"
#include "shared/base/macros.h"
#include "shared/base/tree.h"
#include "shared/text/text.h"

static const char *const node_types[] = {
	[FORM_NAME] = "identifier shorthand_property_identifier "
		      "shorthand_property_identifier_pattern",
	[FORM_MEMBER] = "attribute member_expression",
	[FORM_SUBSCRIPT] = "subscript subscript_expression",
	[FORM_CALL] = "call call_expression new_expression",
	[FORM_STRING] = "string concatenated_string template_string",
	[FORM_TEXT] = "string_content string_fragment",
	[FORM_SUBSTITUTION] = "interpolation template_substitution",
	[FORM_CONSTANT] = "string_start string_end escape_sequence integer float number true regex "
			  "comparison_operator not_operator unary_operator unary_expression "
			  "update_expression",
	[FORM_FALSE] = "false none null undefined",
	[FORM_BINARY] = "binary_operator boolean_operator binary_expression",
	[FORM_CONDITIONAL] = "conditional_expression ternary_expression",
	[FORM_LIST] = "list tuple set dictionary expression_list argument_list array object "
		      "arguments",
	[FORM_PAIR] = "pair keyword_argument pair_pattern",
	[FORM_AS_FIRST] = "parenthesized_expression await await_expression non_null_expression "
			  "as_expression satisfies_expression list_splat dictionary_splat "
			  "spread_element list_comprehension generator_expression",
	[FORM_AS_LAST] = "sequence_expression type_assertion",
	[FORM_FUNCTION] = "function_definition lambda function_declaration function_expression "
			  "arrow_function method_definition generator_function "
			  "generator_function_declaration",
	[FORM_CLASS] = "class_definition class_declaration",
	[FORM_BLOCK] = "block statement_block if_statement switch_case while_statement",
	[FORM_LOOP] = "for_statement for_in_statement for_in_clause",
	[FORM_ASSIGNMENT] = "assignment assignment_expression named_expression",
	[FORM_ADDITION] = "augmented_assignment augmented_assignment_expression",
	[FORM_DECLARATION] = "lexical_declaration variable_declaration",
	[FORM_PATTERNS] = "parameters lambda_parameters formal_parameters pattern_list "
			  "tuple_pattern list_pattern array_pattern object_pattern",
	[FORM_PATTERN] = "default_parameter typed_parameter typed_default_parameter "
			 "list_splat_pattern dictionary_splat_pattern required_parameter "
			 "optional_parameter assignment_pattern object_assignment_pattern "
			 "rest_pattern",
	[FORM_ALIAS] = "as_pattern_target",
	[FORM_IMPORT] = "import_statement import_from_statement",
};

bool slice_is_among(struct slice words, const char *choices)
{
	while (*choices) {
		const char *end = strchrnul(choices, ' ');

		if ((size_t)(end - choices) == words.length &&
		    memcmp(choices, words.start, words.length) == 0)
			return true;
		choices = end + (*end != '\0');
	}
	return false;
}

static enum form look_up(TSNode node)
{
	const char *type = ts_node_type(node);

	for (enum form form = FORM_NAME; ts_node_is_named(node) && form < COUNT_OF(node_types);
	     form++)
		if (strstr(node_types[form], type) &&
		    slice_is_among((struct slice){ type, strlen(type) }, node_types[form]))
			return form;
	return FORM_OTHER;
}

enum form form_of(struct forms *forms, TSNode node)
{
	if (!node_exists(node))
		return FORM_OTHER;

	const TSSymbol symbol = ts_node_symbol(node);
	if (symbol >= COUNT_OF(forms->by_symbol))
		return look_up(node);
	if (!forms->by_symbol[symbol])
		forms->by_symbol[symbol] = (uint8_t)look_up(node);
	return forms->by_symbol[symbol];
}

TSNode form_last(TSNode node)
{
	TSNode last = { 0 };

	FOR_EACH_CHILD(child, node)
		last = child;
	return last;
}

TSNode form_unwrap(struct forms *forms, TSNode node)
{
	for (;;) {
		const enum form form = form_of(forms, node);

		if (form != FORM_AS_FIRST && form != FORM_AS_LAST)
			return node;
		node = form == FORM_AS_FIRST ? node_first(node) : form_last(node);
	}
}

struct slice form_text(struct forms *forms, TSNode node)
{
	if (form_of(forms, node) == FORM_STRING)
		node = ts_node_named_child(node, forms->is_python ? 1 : 0);
	if (!node_exists(node))
		return (struct slice){ "", 0 };
	return (struct slice){ forms->text + ts_node_start_byte(node),
			       ts_node_end_byte(node) - ts_node_start_byte(node) };
}

bool form_reads(struct forms *forms, TSNode node, const char *choices)
{
	return slice_is_among(form_text(forms, node), choices);
}

/* Deeper blocks count as part of the one around them, which bounds the cost of a look-up. */
#define MAX_DEPTH 64

static bool note_room(struct data_flow *flow, bool has_room)
{
	flow->is_out_of_memory |= !has_room;
	return has_room;
}

#define ROOM_IN(flow, array, count) note_room(flow, ARRAY_MAKE_ROOM(array, count))

static bool region_holds(const struct flow_region *region, uint32_t byte)
{
	return region->start <= byte && byte < region->end;
}

static uint32_t region_at(const struct data_flow *flow, uint32_t byte)
{
	uint32_t low = 0;

	for (uint32_t high = (uint32_t)flow->region_count; high - low > 1;) {
		const uint32_t middle = low + (high - low) / 2;

		if (flow->regions[middle].start <= byte)
			low = middle;
		else
			high = middle;
	}
	while (!region_holds(&flow->regions[low], byte))
		low = flow->regions[low].parent;
	return low;
}

static void open_region(struct data_flow *flow, TSNode node, enum form form)
{
	const uint32_t parent = region_at(flow, ts_node_start_byte(node));
	const struct flow_region outer = flow->regions[parent];
	const bool is_scope = form == FORM_FUNCTION || form == FORM_CLASS;
	const uint32_t index = (uint32_t)flow->region_count;

	if (outer.depth < MAX_DEPTH && ROOM_IN(flow, flow->regions, index))
		flow->regions[flow->region_count++] = (struct flow_region){
			.start = ts_node_start_byte(node),
			.end = ts_node_end_byte(node),
			.parent = parent,
			.scope = is_scope ? index : outer.scope,
			.depth = (uint16_t)(outer.depth + 1),
			.is_class = form == FORM_CLASS,
		};
}

/* Adds BINDING for the identifier NAME, in the block and scope where that stands. */
static void flow_bind(struct data_flow *flow, TSNode name, struct flow_binding binding)
{
	binding.name = form_text(&flow->forms, name);
	binding.block = region_at(flow, ts_node_start_byte(name));
	binding.scope = flow->regions[binding.block].scope;
	if (ROOM_IN(flow, flow->bindings, flow->binding_count))
		flow->bindings[flow->binding_count++] = binding;
}

/* The statements that give names their values. */

#define MAX_PATTERN_DEPTH 8

static TSNode node_or(TSNode first, TSNode second)
{
	return !node_exists(first) ? second : first;
}

/* NOLINTBEGIN(misc-no-recursion): MAX_PATTERN_DEPTH bounds it */
static void bind_pattern(struct data_flow *flow, TSNode target, struct flow_binding binding,
			 int depth);

/* Of the parts of a value, only those that an object's pattern picks by name are told apart. */
static void bind_parts(struct data_flow *flow, TSNode pattern, struct flow_binding whole, int depth)
{
	const bool is_by_name = node_is(pattern, "object_pattern") && depth == 0;

	FOR_EACH_CHILD(child, pattern) {
		const bool is_pair = form_of(&flow->forms, child) == FORM_PAIR;
		struct flow_binding part = whole;

		if (is_by_name)
			part.member = node_or(node_first(child), child);
		else
			part.kind = BINDING_PART;
		bind_pattern(flow, is_pair ? form_last(child) : child, part, depth + 1);
	}
}

static void bind_pattern(struct data_flow *flow, TSNode target, struct flow_binding binding,
			 int depth)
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
		bind_pattern(flow, node_or(node_field(target, "pattern"), node_first(target)),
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

static void bind_unknown(struct data_flow *flow, TSNode target)
{
	if (node_exists(target))
		bind_pattern(flow, target,
			     (struct flow_binding){ .since = ts_node_end_byte(target) }, 0);
}

static void note_assignment(struct data_flow *flow, TSNode node, enum binding_kind kind)
{
	const TSNode value = node_or(node_field(node, "right"), node_field(node, "value"));
	const struct flow_binding binding = { .kind = kind,
					      .value = value,
					      .since = ts_node_end_byte(node) };

	if (node_exists(value))
		bind_pattern(flow, node_first(node), binding, 0);
}

static void note_declaration(struct data_flow *flow, TSNode node)
{
	FOR_EACH_CHILD(declarator, node) {
		const TSNode name = node_field(declarator, "name");
		struct flow_binding binding = { .value = node_field(declarator, "value"),
						.since = ts_node_end_byte(declarator),
						.is_of_block =
							node_is(node, "lexical_declaration") };

		/* A name without a value hides an outer one, and holds nothing so far. */
		if (!node_exists(binding.value)) {
			binding.is_traced = true;
			binding.kind = BINDING_PART;
		}
		bind_pattern(flow, name, binding, 0);
	}
}

/* The variable of a comprehension is used before it is bound. */
static void note_loop(struct data_flow *flow, TSNode node)
{
	const bool is_clause = node_is(node, "for_in_clause");
	const TSNode source = node_field(node, "right");

	if (!node_exists(source))
		return;
	bind_pattern(flow, node_field(node, "left"),
		     (struct flow_binding){ .kind = BINDING_PART,
					    .value = source,
					    .since = is_clause ? 0 : ts_node_end_byte(source) },
		     0);
}

/* What is put into a list, which may be joined later. */
static void note_call(struct data_flow *flow, TSNode node)
{
	const TSNode callee = node_field(node, "function");

	if (form_of(&flow->forms, callee) == FORM_MEMBER &&
	    form_reads(&flow->forms, form_last(callee),
		       "append extend insert add update push unshift"))
		bind_pattern(flow, node_first(callee),
			     (struct flow_binding){ .kind = BINDING_ADDITION,
						    .value = node_field(node, "arguments"),
						    .since = ts_node_end_byte(node) },
			     0);
}

static void note_python_import(struct data_flow *flow, TSNode node)
{
	scoped(children_end) struct children children = children_of(node);
	const bool is_from = node_is(node, "import_from_statement");
	const TSNode none = { 0 };
	TSNode module = none;

	if (is_from)
		children_next(&children, &module);
	for (TSNode child; children_next(&children, &child);) {
		const TSNode name = node_or(node_field(child, "name"), child);

		flow_bind(flow, node_or(node_field(child, "alias"), child),
			  (struct flow_binding){ .kind = BINDING_IMPORT,
						 .value = is_from ? module : name,
						 .member = is_from ? name : none,
						 .since = ts_node_end_byte(node) });
	}
}

/* Goes down through the clause to each name. These imports hold from the file's start. */
/* NOLINTNEXTLINE(misc-no-recursion): the grammar nests these three deep */
static void note_script_import(struct data_flow *flow, TSNode node, TSNode module)
{
	struct flow_binding binding = { .kind = BINDING_IMPORT,
					.value = node_or(node_field(node, "source"), module) };

	if (node_is(node, "import_specifier")) {
		binding.member = node_field(node, "name");
		flow_bind(flow, node_or(node_field(node, "alias"), binding.member), binding);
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

/* Adds what NODE binds, if anything. The region that it opens is in the flow already. */
static void note_bindings(struct data_flow *flow, TSNode node, enum form form)
{
	switch (form) {
	case FORM_FUNCTION:
		bind_unknown(flow, node_or(node_field(node, "parameters"),
					   node_field(node, "parameter")));
		break;
	case FORM_ALIAS:
		bind_unknown(flow, node_or(node_first(node), node));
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

/* Adds the name of a function or class, which belongs outside its region. */
static void note_definition(struct data_flow *flow, TSNode node)
{
	bind_unknown(flow, node_field(node, "name"));
}

static bool read_node(TSNode node, void *context)
{
	struct data_flow *flow = context;
	const enum form form = form_of(&flow->forms, node);

	if (form == FORM_FUNCTION || form == FORM_CLASS)
		note_definition(flow, node);
	if (form == FORM_FUNCTION || form == FORM_CLASS || form == FORM_BLOCK || form == FORM_LOOP)
		open_region(flow, node, form);
	if (form == FORM_CALL && ROOM_IN(flow, flow->calls, flow->call_count))
		flow->calls[flow->call_count++] = node;
	note_bindings(flow, node, form);
	return !flow->is_out_of_memory;
}

static int compare_names(const struct flow_binding *a, const struct flow_binding *b)
{
	if (a->name.length != b->name.length)
		return TREE_COMPARE(a->name.length, b->name.length);

	const int order = memcmp(a->name.start, b->name.start, a->name.length);

	return order != 0 ? order : TREE_COMPARE(a->scope, b->scope);
}

static int compare_bindings(const void *left, const void *right)
{
	const struct flow_binding *a = left;
	const struct flow_binding *b = right;

	return compare_names(a, b) ?: TREE_COMPARE(a->since, b->since);
}

int flow_read(struct data_flow *flow, TSNode root)
{
	if (!ROOM_IN(flow, flow->regions, 0))
		return -ENOMEM;
	flow->regions[flow->region_count++] = (struct flow_region){ .end = UINT32_MAX };

	node_walk(root, read_node, flow);
	if (flow->binding_count)
		qsort(flow->bindings, flow->binding_count, sizeof(*flow->bindings),
		      compare_bindings);
	return flow->is_out_of_memory ? -ENOMEM : 0;
}

void flow_release(struct data_flow *flow)
{
	free(flow->regions);
	free(flow->bindings);
	free(flow->calls);
}

static size_t count_up_to(const struct data_flow *flow, const struct flow_binding *key)
{
	size_t low = 0;

	for (size_t high = flow->binding_count; low < high;) {
		const size_t middle = low + (high - low) / 2;

		if (compare_bindings(&flow->bindings[middle], key) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Goes back from KEY. Where that is the use itself, what was replaced for certain is left out. */
static size_t gather(struct data_flow *flow, const struct flow_binding *key, uint32_t use,
		     struct flow_binding *ret_bindings[static FLOW_MAX_REACHING])
{
	const size_t end = count_up_to(flow, key);
	size_t count = 0;

	for (size_t back = 1; back <= MIN(end, FLOW_MAX_REACHING); back++) {
		struct flow_binding *binding = &flow->bindings[end - back];
		const bool is_around = region_holds(&flow->regions[binding->block], use);

		if (compare_names(binding, key) != 0)
			break;
		if (binding->is_of_block && !is_around)
			continue;

		ret_bindings[count++] = binding;
		if (is_around && binding->kind != BINDING_ADDITION &&
		    (key->since == use || binding->is_of_block))
			break;
	}
	return count;
}

size_t flow_reaching(struct data_flow *flow, struct slice name, uint32_t use,
		     struct flow_binding *ret_bindings[static FLOW_MAX_REACHING])
{
	const uint32_t own = flow->regions[region_at(flow, use)].scope;
	struct flow_binding key = { .name = name, .scope = own, .since = use };
	size_t count = gather(flow, &key, use, ret_bindings);

	/* A class's names are not its methods'. */
	for (key.since = UINT32_MAX; !count;) {
		const struct flow_region *scope = &flow->regions[key.scope];

		if (key.scope == own || !scope->is_class)
			count = gather(flow, &key, use, ret_bindings);
		if (key.scope == 0)
			break;
		key.scope = flow->regions[scope->parent].scope;
	}
	return count;
}

const struct flow_binding *flow_definition(struct data_flow *flow, TSNode node)
{
	struct flow_binding *bindings[FLOW_MAX_REACHING];
	const size_t count = flow_reaching(flow, form_text(&flow->forms, node),
					   ts_node_start_byte(node), bindings);

	for (size_t i = 0; i < count; i++)
		if (bindings[i]->kind != BINDING_ADDITION &&
		    form_of(&flow->forms, bindings[i]->value) != FORM_FALSE)
			return bindings[i];
	return count ? bindings[0] : NULL;
}

/* Resolving what a function is really called, whatever imports and aliases lie between. */

#define MAX_STEPS 12

static const struct full_name unknown_name = { "?" };

static struct full_name name_of(struct slice words)
{
	struct full_name name = unknown_name;

	if (words.length > 0 && words.length < sizeof(name.text) / 2)
		*(char *)mempcpy(name.text, words.start, words.length) = '\0';
	return name;
}

static struct full_name module_of(struct data_flow *flow, TSNode node)
{
	const struct full_name name = name_of(form_text(&flow->forms, node));
	const char *bare = text_after(name.text, "node:") ?: name.text;

	return name_of((struct slice){ bare, strlen(bare) });
}

static struct full_name member_of(struct data_flow *flow, struct full_name object, TSNode node)
{
	if (!node_exists(node) || form_reads(&flow->forms, node, "default"))
		return object;

	const struct full_name member = name_of(form_text(&flow->forms, node));
	if (name_is_among(&object, "builtins __builtins__ globalThis global window"))
		return member;
	if (strlen(object.text) >= sizeof(object.text) / 2)
		object = unknown_name;
	stpcpy(stpcpy(strchr(object.text, '\0'), "."), member.text);
	return object;
}

/* NOLINTBEGIN(misc-no-recursion): MAX_STEPS bounds it */
static struct full_name resolve(struct data_flow *flow, TSNode node, int *steps);

static struct full_name resolve_name(struct data_flow *flow, TSNode node, int *steps)
{
	const struct flow_binding *binding = flow_definition(flow, node);

	if (!binding)
		return name_of(form_text(&flow->forms, node));
	if (binding->kind == BINDING_IMPORT)
		return member_of(flow, module_of(flow, binding->value), binding->member);
	if (binding->kind == BINDING_VALUE)
		return member_of(flow, resolve(flow, binding->value, steps), binding->member);
	return unknown_name;
}

/* A call that loads a module, or that wraps a function or a module in another form of itself. */
static struct full_name resolve_call(struct data_flow *flow, TSNode call, int *steps)
{
	const TSNode callee = node_field(call, "function");
	const TSNode argument = node_first(node_field(call, "arguments"));
	const bool is_member = form_of(&flow->forms, callee) == FORM_MEMBER;
	const TSNode word = is_member ? form_last(callee) : callee;

	if (form_reads(&flow->forms, word, "require import __import__ import_module") &&
	    form_of(&flow->forms, argument) == FORM_STRING)
		return module_of(flow, argument);
	if (form_reads(&flow->forms, word, "promisify __importStar __importDefault"))
		return resolve(flow, argument, steps);
	return unknown_name;
}

static struct full_name resolve(struct data_flow *flow, TSNode node, int *steps)
{
	if (++*steps > MAX_STEPS)
		return unknown_name;

	node = form_unwrap(&flow->forms, node);
	switch (form_of(&flow->forms, node)) {
	case FORM_NAME:
		return resolve_name(flow, node, steps);
	case FORM_CALL:
		return resolve_call(flow, node, steps);
	case FORM_SUBSCRIPT:
		if (form_of(&flow->forms, form_last(node)) != FORM_STRING)
			return unknown_name;
		/* fall through */
	case FORM_MEMBER:
		return member_of(flow, resolve(flow, node_first(node), steps), form_last(node));
	default:
		return unknown_name;
	}
}
/* NOLINTEND(misc-no-recursion) */

struct full_name name_resolve(struct data_flow *flow, TSNode node)
{
	return resolve(flow, node, &(int){ 0 });
}

struct full_name name_within(struct data_flow *flow, const struct flow_binding *import, TSNode node)
{
	return member_of(flow, module_of(flow, import->value), node);
}

bool name_is_among(const struct full_name *name, const char *choices)
{
	const char *method = strrchr(name->text, '.');
	char any[sizeof(name->text) + 1] = "*";

	if (!strstr(choices, method ?: name->text))
		return false;
	if (slice_is_among((struct slice){ name->text, strlen(name->text) }, choices))
		return true;
	return method &&
	       slice_is_among((struct slice){ any, (size_t)(stpcpy(any + 1, method) - any) },
			      choices);
}
