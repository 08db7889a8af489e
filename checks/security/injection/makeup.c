#include "checks/security/injection/makeup.h"

#include <ctype.h>

#include "checks/security/injection/names.h"
#include "checks/security/injection/sql.h"
#include "shared/base/macros.h"

#define MAX_DEPTH 100

static const struct makeup constant = { 0 };
static const struct makeup unknown = { .dangers = DANGER_ANY };

enum result {
	RESULT_ESCAPED,	  /* its arguments, less some dangers */
	RESULT_RECEIVER,  /* the object whose method it is, or a part of that */
	RESULT_SPLICED,	  /* that object with the arguments put in */
	RESULT_LOOKED_UP, /* a part of that object, or the last argument */
	RESULT_MAPPED,	  /* what its function returns */
};

static const struct {
	const char *names;
	enum result result;
	enum danger clears;
} functions[] = {
	{ "int float len bool range round Number parseInt parseFloat Boolean Array Date.now "
	  "Math.floor Math.ceil Math.round *.toFixed *.isoformat *.toISOString uuid.uuid4",
	  RESULT_ESCAPED, DANGER_ANY },
	{ "shlex.quote shlex.join pipes.quote shell-quote.quote shell-escape", RESULT_ESCAPED,
	  DANGER_SHELL },
	{ "*.escape *.escapeId *.escapeIdentifier *.escapeLiteral *.quote_name *.quote_ident",
	  RESULT_ESCAPED, DANGER_SQL },
	{ "repr JSON.stringify", RESULT_ESCAPED, DANGER_CODE },
	{ "str String list tuple sorted compile textwrap.dedent inspect.cleandoc *.fill",
	  RESULT_ESCAPED, 0 },
	{ "*.strip *.lstrip *.rstrip *.lower *.upper *.encode *.split *.keys *.values *.items "
	  "*.trim *.toString *.toLowerCase *.toUpperCase *.slice *.filter",
	  RESULT_RECEIVER, 0 },
	{ "*.format *.format_map *.join *.replace *.replaceAll *.concat", RESULT_SPLICED, 0 },
	{ "*.get", RESULT_LOOKED_UP, 0 },
	{ "*.map", RESULT_MAPPED, 0 },
};

static struct makeup either(struct makeup a, struct makeup b)
{
	return (struct makeup){ a.dangers | b.dangers, a.spliced | b.spliced,
				a.sql_signs | b.sql_signs };
}

static struct makeup spliced(struct makeup makeup)
{
	makeup.spliced = makeup.dangers;
	return makeup;
}

/* NOLINTBEGIN(misc-no-recursion): MAX_DEPTH bounds it */
static struct makeup weigh(struct flow *flow, TSNode node, int depth);

static struct makeup weigh_children(struct flow *flow, TSNode node, int depth)
{
	struct makeup makeup = constant;

	FOR_EACH_CHILD(child, node)
		makeup = either(makeup, weigh(flow, child, depth));
	return makeup;
}

/* Where the value is out of sight, a name in capitals is taken at its word. */
static struct makeup weigh_by_spelling(struct flow *flow, TSNode name)
{
	const struct slice words = form_text(&flow->forms, name);

	for (size_t i = 0; i < words.length; i++)
		if (islower((unsigned char)words.start[i]))
			return unknown;
	return words.length > 1 ? constant : unknown;
}

static struct makeup weigh_binding(struct flow *flow, struct binding *binding, int depth)
{
	if (binding->kind == BINDING_IMPORT)
		return weigh_by_spelling(flow, binding->member);
	if (!binding->is_weighed) {
		/* This is what a value that depends on itself finds. */
		binding->is_weighed = true;
		binding->makeup = unknown;
		binding->makeup = weigh(flow, binding->value, depth);
	}
	return binding->makeup;
}

static struct makeup weigh_name(struct flow *flow, TSNode node, int depth)
{
	struct binding *bindings[FLOW_MAX_REACHING];
	const size_t count = flow_reaching(flow, form_text(&flow->forms, node),
					   ts_node_start_byte(node), bindings);
	struct makeup makeup = constant;
	bool is_defined = false;

	/* The earliest first, so that in a long series each finds the one before it weighed. */
	for (size_t i = count; i-- > 0;) {
		makeup = either(makeup, weigh_binding(flow, bindings[i], depth));
		if (bindings[i]->kind == BINDING_ADDITION)
			makeup = spliced(is_defined ? makeup : either(makeup, unknown));
		else
			is_defined = true;
	}
	if (count == 0 && !form_reads(&flow->forms, node, "__dirname __filename __file__"))
		return unknown;
	return makeup;
}

static struct makeup weigh_member(struct flow *flow, TSNode node, int depth)
{
	const TSNode object = node_first(node);
	const TSNode member = form_last(node);

	if (form_reads(&flow->forms, member, "length executable execPath __name__ __tablename__"))
		return constant;
	if (form_reads(&flow->forms, object, "self cls this"))
		return weigh_by_spelling(flow, member);
	return (struct makeup){ .dangers = weigh(flow, object, depth).dangers };
}

/* Whether a format for Python's % operator has room for nothing but numbers. */
static bool takes_only_numbers(struct flow *flow, TSNode format)
{
	const char *at = flow->forms.text + ts_node_start_byte(format);
	const char *end = flow->forms.text + ts_node_end_byte(format);

	while ((at = memchr(at, '%', (size_t)(end - at)))) {
		at += 1 + strspn(at + 1, "0123456789.");
		if (at >= end || !strchr("dif%", *at++))
			return false;
	}
	return true;
}

static struct makeup weigh_binary(struct flow *flow, TSNode node, int depth)
{
	const TSNode sign = node_field(node, "operator");
	const TSNode left = node_field(node, "left");
	const TSNode right = node_field(node, "right");
	const enum form left_form = form_of(&flow->forms, left);

	if (form_reads(&flow->forms, sign, "*"))
		return weigh(flow,
			     left_form == FORM_STRING || left_form == FORM_LIST ? left : right,
			     depth);
	if (form_reads(&flow->forms, sign, "%") && left_form == FORM_STRING &&
	    takes_only_numbers(flow, left))
		return weigh(flow, left, depth);
	if (form_reads(&flow->forms, sign, "and &&"))
		return weigh(flow, right, depth);
	if (!form_reads(&flow->forms, sign, "+ % / or || ??"))
		return constant;

	const struct makeup both = either(weigh(flow, left, depth), weigh(flow, right, depth));
	return form_reads(&flow->forms, sign, "+ %") ? spliced(both) : both;
}

static struct makeup weigh_conditional(struct flow *flow, TSNode node, int depth)
{
	const TSNode first =
		flow->forms.is_python ? node_first(node) : node_field(node, "consequence");

	return either(weigh(flow, first, depth), weigh(flow, form_last(node), depth));
}

static struct makeup weigh_result(struct flow *flow, TSNode call, size_t row, int depth)
{
	const TSNode receiver = node_first(node_field(call, "function"));
	const TSNode arguments = node_field(call, "arguments");
	struct makeup makeup;

	switch (functions[row].result) {
	case RESULT_ESCAPED:
		makeup = weigh(flow, arguments, depth);
		makeup.dangers &= ~functions[row].clears;
		makeup.spliced &= ~functions[row].clears;
		return makeup;
	case RESULT_SPLICED:
		return spliced(either(weigh(flow, receiver, depth), weigh(flow, arguments, depth)));
	case RESULT_LOOKED_UP:
		makeup = weigh(flow, receiver, depth);
		if (ts_node_named_child_count(arguments) < 2)
			return makeup;
		return either(makeup, weigh(flow, form_last(arguments), depth));
	case RESULT_MAPPED:
		return weigh(flow, node_field(node_first(arguments), "body"), depth);
	default:
		return weigh(flow, receiver, depth);
	}
}

static struct makeup weigh_call(struct flow *flow, TSNode call, int depth)
{
	const struct full_name name = name_resolve(flow, node_first(call));

	if (!node_exists(node_field(call, "arguments")))
		return unknown;
	for (size_t row = 0; row < COUNT_OF(functions); row++)
		if (name_is_among(&name, functions[row].names))
			return weigh_result(flow, call, row, depth);
	return unknown;
}

/* Unlike an f-string, t"{a}" keeps its values apart from its text. */
static bool is_python_template(const struct flow *flow, TSNode string)
{
	const char *prefix = flow->forms.text + ts_node_start_byte(string);

	return flow->forms.is_python && tolower((unsigned char)prefix[strspn(prefix, "rR")]) == 't';
}

/* After a $, what is put in is the number of a query's parameter: `$${index + 1}`. */
static struct makeup weigh_substitution(struct flow *flow, TSNode node, int depth)
{
	struct makeup makeup = weigh(flow, node_first(node), depth);
	const uint32_t start = ts_node_start_byte(node);

	if (start > 0 && flow->forms.text[start - 1] == '$')
		makeup.dangers &= ~DANGER_SQL;
	return makeup;
}

static struct makeup weigh(struct flow *flow, TSNode node, int depth)
{
	if (++depth > MAX_DEPTH)
		return unknown;

	node = form_unwrap(&flow->forms, node);
	switch (form_of(&flow->forms, node)) {
	case FORM_CONSTANT:
	case FORM_FALSE:
		return constant;
	case FORM_TEXT:
		return (struct makeup){ .sql_signs = sql_signs_in(form_text(&flow->forms, node)) };
	case FORM_STRING:
		return is_python_template(flow, node) ? constant
						      : spliced(weigh_children(flow, node, depth));
	case FORM_SUBSTITUTION:
		return weigh_substitution(flow, node, depth);
	case FORM_LIST:
		return weigh_children(flow, node, depth);
	case FORM_PAIR:
	case FORM_ASSIGNMENT:
		return weigh(flow, form_last(node), depth);
	case FORM_SUBSCRIPT:
		return weigh(flow, node_first(node), depth);
	case FORM_MEMBER:
		return weigh_member(flow, node, depth);
	case FORM_NAME:
		return weigh_name(flow, node, depth);
	case FORM_BINARY:
		return weigh_binary(flow, node, depth);
	case FORM_CONDITIONAL:
		return weigh_conditional(flow, node, depth);
	case FORM_CALL:
		return weigh_call(flow, node, depth);
	default:
		return unknown;
	}
}
/* NOLINTEND(misc-no-recursion) */

struct makeup makeup_of(struct flow *flow, TSNode node)
{
	return weigh(flow, node, 0);
}
