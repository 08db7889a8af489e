#include "checks/python/place.h"

#include "checks/python/outline.h"

#define MAX_BLANKS 256

static const char *const subscripts[] = { "subscript", "generic_type", NULL };
static const char *const choosers[] = { "Optional", "Union", "Annotated", NULL };

/* The nodes that a type is made of, besides subscripts. */
static const char *const transparent[] = {
	"type",
	"type_parameter",
	"union_type",
	"binary_operator",
	"parenthesized_expression",
	"string",
	NULL,
};
static const char *const sequences[] = { "list", "tuple", "splat_type", NULL };

TSNode place_subscript(const struct typing_use *use)
{
	const TSNode parent = mention_node(use->mention, use->level + 1);

	return node_is_any(parent, subscripts) && node_span(parent).start == use->span.start
		       ? parent
		       : (TSNode){ 0 };
}

/* Whether these brackets hold a value: any of Literal's, Annotated's but the first. */
static bool holds_value(const struct mention *mention, TSNode subscript, struct slice head)
{
	if (!slice_is(head, "Annotated"))
		return slice_is(head, "Literal");

	const TSNode second = ts_node_named_child(subscript, 1);

	return mention->span.start >=
	       node_span(node_is(second, "type_parameter") ? node_first(second) : second).end;
}

static bool is_alias(const struct mention *mention, size_t level)
{
	const TSNode target = node_field(mention_node(mention, level + 1), "left");

	return node_is(mention_node(mention, level + 1), "assignment") &&
	       node_is(target, "identifier") &&
	       slice_is_capitalised(node_text(mention->file, target)) &&
	       !node_is_any(mention_node(mention, level), sequences);
}

/* The grammar takes `type(x).y = z` for a type statement. */
static bool is_annotation(const struct mention *mention, size_t level)
{
	const TSNode holder = mention_node(mention, level + 1);

	return node_is(mention_node(mention, level), "type") &&
	       !(node_is(holder, "type_alias_statement") &&
		 *node_text(mention->file, node_first(holder)).start == '(');
}

struct place place_of(const struct typing_use *use)
{
	const struct mention *mention = use->mention;
	struct place place = { .level = use->level, .is_whole = true };

	for (;; place.level++) {
		const TSNode parent = mention_node(mention, place.level + 1);

		if (node_is_any(parent, sequences)) {
			place.is_whole = false;
		} else if (node_is_any(parent, subscripts)) {
			const struct slice head = outline_last_name(mention->file, parent);

			if (holds_value(mention, parent, head))
				return place;
			place.is_whole &= slice_is_any(head, choosers);
		} else if (!node_is_any(parent, transparent)) {
			break;
		}
	}
	if (is_annotation(mention, place.level))
		place.kind = PLACE_ANNOTATION;
	else if (is_alias(mention, place.level))
		place.kind = PLACE_ALIAS;
	return place;
}

/* After any blanks. So many that they would cost too much count as a yes, which pins an import. */
static bool begins_with(const char *text, const char *start)
{
	for (int blanks = 0; *text == ' ' || *text == '\t'; text++) {
		if (++blanks == MAX_BLANKS)
			return true;
	}
	return strncmp(text, start, strlen(start)) == 0;
}

bool place_may_be_evaluated(const struct typing_use *use)
{
	const struct source_file *file = use->mention->file;
	const struct span text = node_span(mention_node(use->mention, 0));
	const char next = file->text[use->span.end];

	if (node_is(mention_node(use->mention, 0), "comment"))
		return begins_with(file->text + text.start + 1, "type:");
	if (!node_is(mention_node(use->mention, 2), "expression_statement"))
		return next == '[' || use->span.end == text.end || next == ']' || next == ',';

	const char *line =
		file->text + source_line(file, source_line_number(file, use->span.start)).start;

	return begins_with(line, ">>>") || begins_with(line, "...");
}
