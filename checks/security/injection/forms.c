#include "checks/security/injection/forms.h"

#include "shared/base/macros.h"
#include "shared/text/text.h"

static const char *const types[] = {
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

	for (enum form form = FORM_NAME; ts_node_is_named(node) && form < COUNT_OF(types); form++)
		if (strstr(types[form], type) &&
		    slice_is_among((struct slice){ type, strlen(type) }, types[form]))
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
